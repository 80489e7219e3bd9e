// Text for a pull-request comment.
#pragma once

#include <string>
#include <string_view>

#include "api/streamproof.hpp"

namespace streamproof::report {

std::string to_markdown(const GateReport& report);

// Inline code that no content can break out of, and in which nothing links or mentions.
std::string markdown_code(std::string_view text);

}  // namespace streamproof::report
