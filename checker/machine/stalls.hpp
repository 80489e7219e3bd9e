// Hangs, found by running the machine until nothing moves and asking what each queue waits for.
#pragma once

#include "checker/budget.hpp"
#include "checker/machine/machine.hpp"
#include "model/finding.hpp"

namespace streamproof::explorer {

// Mismatches and deadlocks. One that repeats with the same statements is given once.
std::vector<Finding> stalls(const std::shared_ptr<const Schedule>& run, const MachineLayout& layout,
                            Budget& budget);

// Whether a host of a machine that has run to its end is left in a query that was answered True.
bool blocks_in_query(const Machine& finished);

}  // namespace streamproof::explorer
