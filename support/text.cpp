#include "support/text.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace streamproof {

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string counted(std::uint64_t count, std::string_view noun, std::string_view plural) {
  if (count != 1 && !plural.empty()) return fmt::format("{} {}", count, plural);
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return join(parts, separator, [](std::string_view part) { return part; });
}

std::string describe_ranks(std::span<const std::uint32_t> ascending,
                           std::string_view last_separator) {
  constexpr std::size_t kMostParts = 8;
  std::string text = ascending.size() == 1 ? "rank " : "ranks ";
  for (std::size_t first = 0, parts = 0; first < ascending.size(); ++parts) {
    if (parts == kMostParts) return text + fmt::format(" and {} more", ascending.size() - first);
    std::size_t last = first;
    while (last + 1 < ascending.size() && ascending[last + 1] == ascending[last] + 1) ++last;
    if (last == first + 1) last = first;
    if (parts > 0) text += last + 1 == ascending.size() ? last_separator : ", ";
    text += std::to_string(ascending[first]);
    if (last > first) text += fmt::format("-{}", ascending[last]);
    first = last + 1;
  }
  return text;
}

std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

}  // namespace streamproof
