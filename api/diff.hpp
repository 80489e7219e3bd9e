#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "checker/fix/text_edit.hpp"

namespace streamproof::api {

// What the text edits do to a file in UTF-8, for `patch -p1` and `git apply`. The lines keep their
// own endings, and nothing in them is escaped.
std::string unified_diff(std::string_view path, std::string_view file,
                         const std::vector<fix::TextEdit>& text_edits);

}  // namespace streamproof::api
