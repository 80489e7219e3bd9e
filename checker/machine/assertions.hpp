// Failed assertions and wrong sums, as the machine sees them.
#pragma once

#include "checker/machine/machine.hpp"
#include "checker/machine/values.hpp"
#include "model/finding.hpp"

namespace streamproof::explorer {

// Those that a host gets to, on a machine that has run to its end. One for each statement.
std::vector<Finding> failed_assertions(const std::shared_ptr<const Schedule>& run,
                                       const Machine& finished);

// `reference` holds the values of the reference run.
std::optional<Finding> wrong_sum(const std::shared_ptr<const Schedule>& run, Values& reference,
                                 CallRef assert_sum);

// One for each statement.
std::vector<Finding> wrong_sums(const std::shared_ptr<const Schedule>& run, Values& reference);

}  // namespace streamproof::explorer
