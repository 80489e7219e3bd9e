#pragma once

#include <string>

#include "model/schedule/schedule.hpp"
#include "support/limits.hpp"

namespace streamproof::report {

// The graph for Graphviz, with a node for each piece of work, wait and record, in a box for each
// stream. With `fold`, a symmetry class is drawn once.
std::string dot(const Schedule& run, const std::string& title, bool fold,
                const Limits& limits = {});

}  // namespace streamproof::report
