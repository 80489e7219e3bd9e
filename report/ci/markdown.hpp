// Text for a pull-request comment.
#pragma once

#include <string>
#include <string_view>

namespace streamproof::report {

// Inline code that no content can break out of, and in which nothing links or mentions.
std::string markdown_code(std::string_view text);

}  // namespace streamproof::report
