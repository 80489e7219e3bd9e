#pragma once

#include <string>

#include "model/order/graph.hpp"

namespace streamproof::report {

// The graph for Graphviz, with a node for each piece of work, wait and record, in a box for each
// stream. A symmetry class is drawn once.
std::string dot(const HappensBefore& graph, const std::string& title);

}  // namespace streamproof::report
