#include "checker/simulate/timeline.hpp"

#include <algorithm>

namespace streamproof {

std::size_t PointIndex::class_at(PointId point) const {
  return std::upper_bound(first_point.begin(), first_point.end(), point) - first_point.begin() - 1;
}

CallTimes Timeline::of(const Schedule& schedule, RankId rank, CallId call) const {
  const auto time = [&](Phase phase) { return std::max(at(rank, call, phase), CallTimes::kNever); };
  CallTimes result{time(Phase::Issue), time(Phase::Start), time(Phase::Start), time(Phase::End)};
  const Call& made = schedule.program_of(rank).calls[call];
  if (made.kind == CallKind::Communication) {
    result.start = starts[point_index->first_transfer[point_index->symmetry.class_of(rank)] +
                          made.first_transfer()];
  }
  return result;
}

}  // namespace streamproof
