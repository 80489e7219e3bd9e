#include <algorithm>

#include <fmt/core.h>

#include "report/text/text.hpp"
#include "support/utf8.hpp"

namespace streamproof::report {
namespace {

// The byte at which the line's n-th character begins, counted from 0.
std::size_t offset_of_character(std::string_view line, std::size_t n) {
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (starts_character(line[at]) && n-- == 0) return at;
  }
  return line.size();
}

std::string excerpt(const Location& where, const Style& style) {
  constexpr std::size_t kContext = 100;  // characters on each side of the caret
  std::string line = where.text;
  std::replace(line.begin(), line.end(), '\t', ' ');
  const std::size_t column = std::max<std::size_t>(where.column, 1) - 1;
  const std::size_t first = offset_of_character(line, column - std::min(column, kContext));
  const std::size_t caret = offset_of_character(line, column);
  const std::size_t last = offset_of_character(line, column + kContext);
  const std::string before =
      (first > 0 ? "..." : "") + printable(line.substr(first, caret - first));
  const std::string after =
      printable(line.substr(caret, last - caret)) + (last < line.size() ? "..." : "");
  const std::string number = fmt::format("{:>5}", where.line);
  return fmt::format("{} | {}{}\n{} | {}{}\n", number, before, after, pad("", number.size()),
                     pad("", display_width(before)), style(Tone::Error, "^"));
}

}  // namespace

std::string error_text(const InputError& error, const Style& style) {
  const Location& where = error.where();
  std::string place = where.file.empty() ? "streamproof" : printable(where.file);
  if (where.line > 0) place += fmt::format(":{}:{}", where.line, std::max(where.column, 1U));
  std::string text = fmt::format("{}: {} {}\n", style(Tone::Strong, place),
                                 style(Tone::Error, "error:"), printable(error.what()));
  if (where.line > 0 && !where.text.empty()) text += excerpt(where, style);
  if (!error.help().empty())
    text += fmt::format("  {} {}\n", style(Tone::Strong, "help:"), printable(error.help()));
  return text;
}

}  // namespace streamproof::report
