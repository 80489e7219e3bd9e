// What the simulator can tell of a finding.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "report/text/finding_text.hpp"

namespace streamproof::report {

// `it shows when all_reduce takes longer than 2.0 ms`
std::string threshold_note(std::string_view earlier, Nanoseconds threshold);

// `thresholds` is what firing_thresholds gave for these findings.
void add_threshold_notes(const std::vector<Finding>& findings,
                         const std::vector<std::optional<Nanoseconds>>& thresholds,
                         AdviceByCause& advice);

}  // namespace streamproof::report
