// Looks for the changes that remove every memory fault at the least cost in step time.
//
// It takes one fault, tries each candidate for it, and goes on from the best until none is left.
// Then it drops each change in turn and fixes what comes back, and tries the runners-up. A wait
// never makes a run faster, so whatever is already slower than the best fix is left alone.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "checker/fix/trial.hpp"

namespace streamproof::fix {

struct SearchGoal {
  std::set<FaultKey> tolerated;  // memory faults that may stay
  FixKind strongest = FixKind::DeviceSync;
  std::optional<Place> only_at;
  bool alternatives = false;  // also find the best single change of each kind of fix
  std::uint64_t budget = 0;   // of work
};

struct Solution {
  std::vector<Change> changes;
  Usages usages;
  Nanoseconds time = 0;  // as in Trial
};

struct SearchResult {
  std::optional<Trial> best;  // its changes begin with those of the start
  std::vector<Solution> alternatives;
  std::optional<TrialError> stuck;  // the fault at which the first attempt ended
  bool cut_short = false;           // by the budget, or by a check that was incomplete
};

SearchResult search(TrialRunner& runner, const Trial& start, const SearchGoal& goal);

}  // namespace streamproof::fix
