#pragma once

#include <string>

#include "report/timeline/page.hpp"

namespace streamproof::report::timeline {

// The scenes as JSON that can stand inside a script element. web/model.js reads it.
std::string page_data(const Page& page);

}  // namespace streamproof::report::timeline
