// Counts the orders of a schedule's work that happens-before allows, without going through them.
// This is the one part of the explorer that reads the graph.
#pragma once

#include <optional>
#include <string>

#include "checker/budget.hpp"
#include "model/schedule/schedule.hpp"
#include "support/limits.hpp"

namespace streamproof::explorer {

// In decimal. Counting such orders is #P-complete, so there is no answer where the order is too
// wide for a fixed budget. The schedule must not hang.
std::optional<std::string> count_interleavings(const Schedule& schedule, const Limits& limits,
                                               Budget& budget);

}  // namespace streamproof::explorer
