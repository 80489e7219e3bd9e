// The discrete-event run. It is prepared once for a schedule, and runs it at any timings.
#pragma once

#include <memory>
#include <vector>

#include "checker/simulate/timeline.hpp"
#include "checker/simulate/timings.hpp"
#include "model/order/matching.hpp"
#include "support/limits.hpp"

namespace streamproof {

// The schedule must outlive it.
class Simulator {
 public:
  // Like ranks are run once, unless `each_rank`, which jitter needs.
  explicit Simulator(const Schedule& schedule, bool each_rank = false, const Limits& limits = {});

  const Schedule& schedule() const { return *schedule_; }
  const SymmetryClasses& symmetry() const { return point_index_->symmetry; }
  std::uint64_t calls() const { return call_of(point_index_->size()); }  // in one run

  enum class Detail : std::uint8_t { Times, Traced };
  Timeline run(const Timings& timings = {}, Detail detail = Detail::Times) const;

 private:
  class Run;

  const Schedule* schedule_;
  std::shared_ptr<const PointIndex> point_index_;
  Matching matching_;
  std::vector<std::vector<Lane>> lanes_;  // for each program
};

}  // namespace streamproof
