// The example runs that show a memory fault, and its absence.
#pragma once

#include <optional>
#include <span>

#include "checker/simulate/example_scheduler.hpp"
#include "checker/simulate/racing_pairs.hpp"

namespace streamproof::example {

// Two calls of one rank, in issue order.
struct CallPair {
  RankId rank = 0;
  CallId earlier = 0;
  CallId later = 0;
  // For a use-after-free: the block that `earlier` uses, and the one that `later` finds there.
  BufferId freed = kNone;
  BufferId reused_by = kNone;
};

// A whole run that follows `constraints`: with rendezvous if it can, and otherwise without.
std::optional<ExampleRun> whole_run(const ExampleScheduler& scheduler, Constraints constraints);

// A run in which `later` starts before `earlier` has ended. None if the rules allow no such run.
std::optional<ExampleRun> overlapping_run(const ExampleScheduler& scheduler, const CallPair& pair,
                                          Constraints constraints);

// The run that a replay forces: `earlier` is held back until `later` has ended. Where `later` needs
// it to start, only its end is held. None if the rules allow neither.
std::optional<ExampleRun> inverted_run(const ExampleScheduler& scheduler, const CallPair& pair,
                                       Constraints constraints);

// A run in which the later call of each of `pairs`, on `rank`, starts after the earlier has ended.
std::optional<ExampleRun> ordered_run(const ExampleScheduler& scheduler, RankId rank,
                                      std::span<const RacingPair> pairs, Constraints constraints);

}  // namespace streamproof::example
