// Which characters make names, and which names are taken.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace streamproof::spec {

constexpr bool is_digit(char c) {
  return c >= '0' && c <= '9';
}
constexpr bool is_space(char c) {
  return c == ' ' || c == '\t' || c == '\n';
}

inline bool is_one_of(char c, std::string_view characters) {
  return characters.find(c) != std::string_view::npos;
}
inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

// The letters, digits and underscores with which `text` starts.
std::string_view leading_word(std::string_view text);

bool is_keyword(std::string_view word);  // of Python, whether or not specs have it
bool is_block_keyword(std::string_view word);
bool is_identifier(std::string_view text);

// The help for a name that is not known: the nearest one, or else all of them.
std::string nearest_or_all(std::string_view wrong, const std::vector<std::string>& known);

}  // namespace streamproof::spec
