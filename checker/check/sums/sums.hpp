#pragma once

#include <vector>

#include "model/finding.hpp"
#include "model/order/matching.hpp"

namespace streamproof {

bool has_sum_assertions(const Schedule& schedule);

// The `assert_sum`s that fail, in a run that has no other error. The findings lack their `run`.
std::vector<Finding> find_wrong_sums(const Schedule& schedule, const Matching& matching);

}  // namespace streamproof
