// Plain operations on text that every layer needs. None of them depends on the locale.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace streamproof {

constexpr bool is_alphanumeric(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

std::string lower_case(std::string_view text);

// `1 rank`, `2 ranks`. The plural is given where an `s` does not make it.
std::string counted(std::uint64_t count, std::string_view noun, std::string_view plural = {});

std::string join(const std::vector<std::string>& parts, std::string_view separator);

template <class Range, class ToText>
std::string join(const Range& items, std::string_view separator, ToText to_text) {
  std::string text;
  std::string_view gap;
  for (const auto& item : items) text.append(std::exchange(gap, separator)).append(to_text(item));
  return text;
}

// `rank 3`, `ranks 0-3, 7`. A long list ends in `and 5 more`.
std::string describe_ranks(std::span<const std::uint32_t> ascending,
                           std::string_view last_separator = ", ");

// Each line keeps its ending, which the last may lack.
std::vector<std::string_view> split_lines(std::string_view text);

// None unless the whole text is a decimal number that fits.
template <class Integer>
std::optional<Integer> parse_integer(std::string_view text) {
  Integer value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace streamproof
