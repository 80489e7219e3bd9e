// The process groups that the dumps use, and each member's part of their collectives.
#pragma once

#include "traces/flight_recorder/dump.hpp"

namespace streamproof::traces {

struct GroupWindow {
  std::vector<std::uint32_t> entries;  // consecutive collectives, as indices into Dump::entries
  std::uint32_t first = 0;             // how many of the group's came before
  std::uint32_t completed = 0;
  bool stale = false;  // its peers completed a collective that lies past its end

  std::uint32_t end() const { return first + static_cast<std::uint32_t>(entries.size()); }
};

struct DumpedGroup {
  NameId name = 0;
  NameId backend = 0;
  NameId description = 0;
  std::vector<RankId> members;
  // Those whose entries are calls on it, ascending. Where dumps disagree on who is in a group, a
  // rank is a member of several of one name, and calls only the one that its own dump states.
  std::vector<RankId> callers;
  bool members_guessed = false;
  bool has_messages = false;
  Alignment alignment = Alignment::Exact;
  std::vector<std::int64_t> sequence_numbers;  // of every collective that some dump holds
  std::map<RankId, GroupWindow> windows;       // for each member that has a dump
};

// `dumps` has a pointer for each rank of the job, which is null where it has no dump.
std::vector<DumpedGroup> find_groups(const std::vector<const Dump*>& dumps, const Symbols& symbols,
                                     const Limit& memory);

}  // namespace streamproof::traces
