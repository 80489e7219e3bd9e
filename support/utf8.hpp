#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace streamproof::spec {

struct CodePoint {
  char32_t value = 0;
  std::size_t bytes = 0;  // 0 where the text is not valid UTF-8
};

CodePoint first_code_point(std::string_view text);
void append_code_point(std::string& text, char32_t value);
std::size_t count_characters(std::string_view text);

constexpr bool starts_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0) != 0x80;
}
constexpr bool is_surrogate(char32_t value) {
  return value >= 0xD800 && value <= 0xDFFF;
}
constexpr bool is_surrogate_pair(char32_t high, char32_t low) {
  return high >= 0xD800 && high < 0xDC00 && low >= 0xDC00 && low <= 0xDFFF;
}
constexpr char32_t join_surrogates(char32_t high, char32_t low) {
  return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

constexpr std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

enum class Encoding : std::uint8_t { Utf8, Utf16BigEndian, Utf16LittleEndian };

// UTF-16 shows by its byte order mark, or by the zero of a first character in ASCII.
Encoding encoding_of(std::string_view file);

}  // namespace streamproof::spec
