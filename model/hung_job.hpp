// A job as its Flight Recorder dumps show it: what each rank issued, and how far that got.
#pragma once

#include <memory>
#include <vector>

#include "model/schedule/schedule.hpp"

namespace streamproof {

enum class Progress : std::uint8_t {
  Scheduled,  // or started: that is recorded only with TORCH_NCCL_ENABLE_TIMING
  Started,
  Retired,  // it is over, and may have failed: Gloo says no more than that
  Completed,
};

// How sure it is which calls of a communicator's members are one collective.
enum class Alignment : std::uint8_t { Exact, Assumed, Unknown };

struct RankProgress {
  std::vector<Progress> transfers;
  // For each group: how many collectives have completed, counting those left out of the dump.
  std::vector<std::uint32_t> completed;
};

struct HungJob {
  std::shared_ptr<const Schedule> schedule;
  std::vector<RankProgress> ranks;
  // For each communicator: PyTorch's `collective_seq_id` of each of its collectives.
  std::vector<std::vector<std::int64_t>> sequence_numbers;
  // For each communicator: no dump lists its members, so those that made no call are left out.
  std::vector<bool> unlisted;
  std::vector<Alignment> alignments;  // for each communicator
  std::vector<RankId> unrecorded;     // ranks with an unfinished call that has no entry
};

// Whether no member can finish it before every member has started it.
constexpr bool needs_every_member(TransferKind kind) {
  return kind == TransferKind::AllReduce || kind == TransferKind::ReduceScatter ||
         kind == TransferKind::AllGather || kind == TransferKind::AllToAll ||
         kind == TransferKind::Barrier;
}

}  // namespace streamproof
