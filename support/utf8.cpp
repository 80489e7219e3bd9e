#include "support/utf8.hpp"

#include <algorithm>
#include <array>

namespace streamproof::spec {

CodePoint first_code_point(std::string_view text) {
  if (text.empty()) return {};
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const std::size_t bytes = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC0 || lead > 0xF4 || text.size() < bytes) return {};
  char32_t value = lead & (0x7F >> bytes);
  for (std::size_t i = 1; i < bytes; ++i) {
    if (starts_character(text[i])) return {};
    value = (value << 6) | (text[i] & 0x3F);
  }
  constexpr std::array<char32_t, 5> kLeast{0, 0, 0x80, 0x800, 0x10000};
  if (value < kLeast[bytes] || value > 0x10FFFF || is_surrogate(value)) return {};
  return {value, bytes};
}

void append_code_point(std::string& text, char32_t value) {
  constexpr std::array<char32_t, 4> kLead{0, 0xC0, 0xE0, 0xF0};
  const int more = value < 0x80 ? 0 : value < 0x800 ? 1 : value < 0x10000 ? 2 : 3;
  text += static_cast<char>(kLead[more] | (value >> (6 * more)));
  for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((value >> (6 * i)) & 0x3F));
}

std::size_t count_characters(std::string_view text) {
  return std::count_if(text.begin(), text.end(), starts_character);
}

Encoding encoding_of(std::string_view file) {
  if (file.size() < 2) return Encoding::Utf8;
  if (file.starts_with("\xFE\xFF") || file[0] == '\0') return Encoding::Utf16BigEndian;
  if (file.starts_with("\xFF\xFE") || file[1] == '\0') return Encoding::Utf16LittleEndian;
  return Encoding::Utf8;
}

}  // namespace streamproof::spec
