// A schedule lists the calls of its threads in one of the orders that their hand-offs allow. Only
// the allocator can tell those apart: a block is reused by allocations that come after its release.
#pragma once

#include <functional>
#include <memory>

#include "model/schedule/schedule.hpp"

namespace streamproof {

// For each thread that allocates from a pool to which another later releases a block, visits the
// order in which it is as late as it can be. Any reuse that some order has, one of these has.
void for_each_other_issue_order(
    const Schedule& schedule,
    const std::function<void(const std::shared_ptr<const Schedule>&)>& visit);

}  // namespace streamproof
