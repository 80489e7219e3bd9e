#pragma once

#include <array>
#include <string>

#include "checker/check/expectations.hpp"
#include "report/json/json.hpp"
#include "report/text/style.hpp"

namespace streamproof::report {

std::string trial_difference(const Trial& trial);  // `expects safe, but the check found ...`
std::string trial_text(const std::string& input, const Trial& trial, const Style& style);
Json trial_json(const std::string& input, const Trial& trial);

using TrialCounts = std::array<std::size_t, 3>;  // for each Trial::Outcome
std::string trial_summary(const TrialCounts& counts);

}  // namespace streamproof::report
