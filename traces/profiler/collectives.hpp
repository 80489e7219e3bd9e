// Finds which communication kernels of different ranks are one collective.
#pragma once

#include <set>
#include <vector>

#include "model/schedule/schedule.hpp"
#include "traces/profiler/trace.hpp"

namespace streamproof::traces {

struct TracedCollective {
  NameId name = 0;
  Transfer transfer;
  CommunicatorId communicator = kNone;  // kNone where its peers are unknown
  std::uint32_t index = 0;              // among the collectives of its communicator
  Nanoseconds waited = 0;               // for its last peer
  bool eager = false;                   // it ended before that peer arrived
};

struct JoinedCollectives {
  std::vector<Communicator> communicators;
  std::vector<std::vector<TracedCollective>> of_trace;  // in the order of the work
  std::vector<Nanoseconds> clock_offsets;               // to add to each trace's times
  std::uint64_t kernels = 0;
  std::uint64_t unnamed = 0;    // of them, those that name no group, or are sends and receives
  std::uint64_t unmatched = 0;  // collectives that the trace of some member lacks
  std::set<RankId> lacking;     // those members
};

// Every trace has its rank, and they are in order of it.
JoinedCollectives join_collectives(const std::vector<Trace>& traces, RankId world_size,
                                   Symbols& symbols);

}  // namespace streamproof::traces
