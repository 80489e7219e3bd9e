#include "report/text/table.hpp"

#include <algorithm>

#include "report/text/style.hpp"
#include "support/utf8.hpp"

namespace streamproof::report {

std::string table_text(const std::vector<std::vector<std::string>>& rows, std::size_t numeric) {
  std::vector<std::size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t c = 0; c + 1 < row.size(); ++c) {
      widths[c] = std::max(widths[c], display_width(row[c]));
    }
  }
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (std::size_t c = 0; c < row.size(); ++c) {
      const std::string gap(widths[c] - std::min(widths[c], display_width(row[c])), ' ');
      line += "  " + (c < numeric ? gap + row[c] : row[c] + gap);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string abridged(std::string_view text) {
  constexpr std::size_t kMostBytes = 64;
  if (text.size() <= kMostBytes) return printable(text);
  std::size_t cut = kMostBytes - 3;
  while (cut > 0 && !starts_character(text[cut])) --cut;
  return printable(text.substr(0, cut)) + "...";
}

}  // namespace streamproof::report
