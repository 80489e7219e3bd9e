#include "checker/simulate/timeline.hpp"

#include <algorithm>

namespace streamproof {

CallTimes Timeline::of(const Schedule& schedule, RankId rank, CallId call) const {
  const auto time = [&](Phase phase) { return std::max(at(rank, call, phase), CallTimes::kNever); };
  CallTimes result{time(Phase::Issue), time(Phase::Start), time(Phase::Start), time(Phase::End)};
  const Call& made = schedule.program_of(rank).calls[call];
  if (made.kind == CallKind::Communication) {
    result.start = starts[point_index->symmetry.class_of(rank)][made.first_transfer()];
  }
  return result;
}

}  // namespace streamproof
