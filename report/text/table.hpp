// Columns of text for a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace streamproof::report {

// Each line is indented by two spaces. The first `numeric` columns are set to the right. The cells
// must be printable.
std::string table_text(const std::vector<std::vector<std::string>>& rows, std::size_t numeric = 0);

// Printable, and cut short where it is as long as the name of a C++ kernel.
std::string abridged(std::string_view text);

}  // namespace streamproof::report
