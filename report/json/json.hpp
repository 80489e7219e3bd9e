// The pieces that every command's JSON document shares.
#pragma once

#include <string>

#include <nlohmann/json_fwd.hpp>

#include "model/finding.hpp"
#include "report/heading.hpp"

namespace streamproof::report {

using Json = nlohmann::ordered_json;

Json to_json(const Heading& heading);  // an object with `input` and `set`, for a result to add to
Json to_json(const Schedule& run, const Operation& op);
Json to_json(const Finding& finding);
Json to_json(const std::vector<Finding>& findings);
Json to_json(const std::vector<Caveat>& caveats);

std::string json_text(const Json& document);

// `{"version": 1, "results": results}`, as text.
std::string json_document(Json results);
std::string json_document(Json results, const Json& more);  // with the members of `more` too

}  // namespace streamproof::report
