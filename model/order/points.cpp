#include "model/order/points.hpp"

namespace streamproof {

PointIndex::PointIndex(const Schedule& schedule, SymmetryClasses classes, const Limit& operations)
    : symmetry(std::move(classes)) {
  constexpr std::uint64_t kMostCalls = kNone / 16;  // so that points and edges fit their ids
  if (symmetry.calls(schedule) > std::min(operations.value, kMostCalls)) operations.refuse({});
  for (const RankId rank : symmetry.representatives()) {
    first_.push_back(size() + point_of(schedule.program_of(rank).calls.size(), Phase::Issue));
  }
}

Point PointIndex::at(PointId point) const {
  const auto first = std::upper_bound(first_.begin(), first_.end(), point) - 1;
  return {symmetry.representative(first - first_.begin()), call_of(point - *first),
          phase_of(point)};
}

}  // namespace streamproof
