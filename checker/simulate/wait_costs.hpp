// What each wait costs: how much sooner the step would end without it.
#pragma once

#include <optional>
#include <vector>

#include "checker/budget.hpp"
#include "checker/simulate/critical_path.hpp"
#include "checker/simulate/simulator.hpp"

namespace streamproof {

// All the executions of one statement.
struct WaitCost {
  CallRef first;
  std::uint64_t calls = 0;  // on the rank of `first`
  Nanoseconds stall = 0;    // how long it holds its stream or the host: the mean over all ranks
  std::optional<Nanoseconds> cost;  // none where the budget did not reach
};

// Whether a user can point at it. The stream waits inside an asynchronous call are part of that.
bool is_stated_wait(const Call& call);

// The costliest first. A wait off the critical path costs nothing. Each other takes one more run,
// and those that stall longest go first, until the budget is spent.
std::vector<WaitCost> wait_costs(const Simulator& simulator, const Timings& timings,
                                 const Timeline& traced, const CriticalPath& path, Budget budget);

}  // namespace streamproof
