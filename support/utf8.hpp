// Unicode text, by way of utf8proc and iconv. Nothing here depends on the locale.
#pragma once

#include <string>
#include <string_view>

namespace streamproof {

struct CodePoint {
  char32_t value = 0;
  std::size_t bytes = 0;  // 0 where the text is not valid UTF-8
};

CodePoint first_code_point(std::string_view text);
bool append_code_point(std::string& text, char32_t value);  // false if it is no scalar value
std::size_t count_characters(std::string_view text);
std::size_t display_width(std::string_view text);  // the columns that it takes on a terminal

constexpr bool starts_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0) != 0x80;
}

constexpr std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

struct Transcoded {
  std::string text;  // up to the first bytes that are not valid
  bool whole = true;
};

// The encodings are named as iconv names them. A byte order mark is a character like any other.
Transcoded transcode(std::string_view bytes, const char* from, const char* to = "UTF-8");

}  // namespace streamproof
