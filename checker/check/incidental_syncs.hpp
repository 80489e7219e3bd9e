// Finds the faults that only an incidental host wait hides: a timer, an `.item()`, a blocking copy.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "model/finding.hpp"

namespace streamproof {

using FindFaults = std::function<std::vector<Finding>(const std::shared_ptr<const Schedule>&)>;

// Checks the schedule again without those waits, unless it has none. `findings` holds those of the
// schedule as it is, and gains a warning for each new cause. Its `ops` are the two that would
// conflict, and then the wait that lies between them. A wait that is redundant only because of an
// incidental one is that warning's fix, so its `redundant-sync` is withdrawn.
void judge_incidental_syncs(const std::shared_ptr<const Schedule>& schedule,
                            std::vector<Finding>& findings, const FindFaults& find_faults);

}  // namespace streamproof
