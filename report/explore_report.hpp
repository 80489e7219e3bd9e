// What `explore` found, for a terminal and as JSON.
#pragma once

#include <string>
#include <vector>

#include "checker/explore/explore.hpp"
#include "report/heading.hpp"
#include "report/text/style.hpp"

namespace streamproof::report {

struct Explored {
  Heading heading;
  ExploreResult result;
};

std::string explore_text(const Explored& explored, const Style& style);
std::string explore_json(const std::vector<Explored>& explored);

}  // namespace streamproof::report
