#include "cli/ratio.hpp"

#include <cmath>
#include <locale>
#include <sstream>

#include <fmt/core.h>

#include "checker/simulate/timings.hpp"
#include "support/error.hpp"

namespace streamproof::cli {

std::int64_t parse_factor(std::string_view flag, const std::string& text) {
  const bool percent = text.ends_with('%');
  std::istringstream stream(text.substr(0, text.size() - (percent ? 1 : 0)));
  stream.imbue(std::locale::classic());
  double value = 0;
  if (!(stream >> value) || !stream.eof() || value < 0 || value > kMillion) {
    throw InputError({}, fmt::format("{} takes a number from 0 to a million, such as 0.5 or 50%, "
                                     "and not `{}`",
                                     flag, text));
  }
  return std::llround(value * static_cast<double>(percent ? kMillion / 100 : kMillion));
}

std::int64_t parse_ratio(std::string_view flag, const std::string& text) {
  const std::int64_t share = parse_factor(flag, text);
  if (!text.ends_with('%') && share >= kMillion) {
    throw InputError({}, fmt::format("{} {} could be a percentage or a factor", flag, text),
                     fmt::format("write `{}%` for a percentage", text));
  }
  return share;
}

}  // namespace streamproof::cli
