// Changes and their effects in words, for `fix` and `audit`. Nothing here is escaped.
#pragma once

#include <string>
#include <vector>

#include "api/diagnostics/advice.hpp"

namespace streamproof::report {

// The combination in which the step time changes by the largest share; none if every run hangs.
std::optional<std::size_t> most_changed(const fix::Usages& before, const fix::Usages& after);

// What happens to the step time and to the rest, in the combination where it matters most. Empty if
// every run hangs.
std::string describe_effect(const fix::Usages& before, const fix::Usages& after,
                            const std::vector<Heading>& headings);

std::string describe_settings(const Heading& heading);  // `buckets=2 ranks=4`

// The input with the settings that all its combinations share, and how many these are.
std::string describe_sweep(const std::vector<Heading>& headings);

// `write-after-read: backward2 may overwrite ipg[0] while all_reduce still reads it`, and its
// lines.
std::string describe_fault(const Finding& finding, std::string_view input, bool with_lines = true);

// What must be said beside any answer about these checks, a line each.
std::vector<std::string> describe_reservations(const std::vector<CheckResult>& checks,
                                               bool with_budget = true);

}  // namespace streamproof::report
