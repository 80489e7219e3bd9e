// What a `safe` was about: a run in which nothing overlaps is safe and says little.
#pragma once

#include <vector>

#include "checker/budget.hpp"
#include "checker/gate/concurrency.hpp"

namespace streamproof {

struct Coverage {
  std::size_t streams = 0;  // that have work, on the rank that has most
  bool overlaps = false;    // some work is unordered with other work
  Concurrency concurrency;
  // Those whose waits or marks a rank cannot do without: it would have a memory fault.
  std::vector<StatementId> needed_waits;
  bool all_waits_tried = true;
};

// Goes by each rank's own order. `budget` is in calls examined.
Coverage coverage_of(const Schedule& schedule, const Limits& limits = {}, const Poll& poll = {},
                     std::uint64_t budget = 10'000'000);

}  // namespace streamproof
