// Percentages and factors on the command line, as millionths.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace streamproof::cli {

// `5%`, or a fraction below one: `0.05`. A bare `5` could mean either, and is refused.
std::int64_t parse_ratio(std::string_view flag, const std::string& text);

std::int64_t parse_factor(std::string_view flag, const std::string& text);  // `2`, `0.5`, `150%`

}  // namespace streamproof::cli
