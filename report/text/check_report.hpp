#pragma once

#include <string>

#include "checker/check/check.hpp"
#include "report/json/json.hpp"
#include "report/text/finding_text.hpp"

namespace streamproof::report {

std::string check_summary(const CheckResult& result);  // `1 problem (2 findings)`

// The findings, then a line with the verdict, then what it does not cover.
std::string check_text(const Heading& heading, const CheckResult& result, const Style& style,
                       const AdviceByCause& advice = {});

std::string unfinished_note(const CheckResult& result);  // why it is not exhaustive

Json check_json(const Heading& heading, const CheckResult& result,
                const AdviceByCause& advice = {});

// A line for each, to stand under a verdict.
std::string caveats_text(const std::vector<Caveat>& caveats);

}  // namespace streamproof::report
