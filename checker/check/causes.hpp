#pragma once

#include <vector>

#include "model/finding.hpp"

namespace streamproof {

// Numbers the findings' causes and sorts by them: errors first, then in the order of the source.
// Memory faults share a cause when one wait could fix them, and a deadlock shares that of the
// failed assertion that it waits behind.
void group_by_cause(std::vector<Finding>& findings);

std::vector<Finding> first_error_of_each_cause(const std::vector<Finding>& findings);

}  // namespace streamproof
