// What `check` adds to its report when it has a baseline.
#pragma once

#include <string>
#include <vector>

#include "checker/check/baseline.hpp"
#include "report/json/json.hpp"
#include "report/text/style.hpp"

namespace streamproof::report {

std::string known_text(const std::vector<KnownFinding>& known, const Style& style);
std::string stale_words(const StaleEntry& stale);  // `9f2c... matches no finding`; not escaped
std::string stale_text(const std::vector<StaleEntry>& stale, const Style& style);

// Appends them to the `findings` of a result, each with its `baseline` reason.
void add_known_json(Json& result, const std::vector<KnownFinding>& known);
Json to_json(const std::vector<StaleEntry>& stale);

}  // namespace streamproof::report
