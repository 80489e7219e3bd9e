#include "support/utf8.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

#include <fmt/core.h>
#include <iconv.h>
#include <utf8proc.h>

#include "support/error.hpp"

namespace streamproof {

CodePoint first_code_point(std::string_view text) {
  utf8proc_int32_t value = 0;
  const utf8proc_ssize_t bytes = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &value);
  if (bytes <= 0) return {};
  return {static_cast<char32_t>(value), static_cast<std::size_t>(bytes)};
}

bool append_code_point(std::string& text, char32_t value) {
  const auto code = static_cast<utf8proc_int32_t>(value);
  if (!utf8proc_codepoint_valid(code)) return false;
  std::array<utf8proc_uint8_t, 4> bytes{};
  text.append(bytes.data(), bytes.data() + utf8proc_encode_char(code, bytes.data()));
  return true;
}

std::size_t count_characters(std::string_view text) {
  return std::count_if(text.begin(), text.end(), starts_character);
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const auto [value, bytes] = first_code_point(text);
    width += utf8proc_charwidth(static_cast<utf8proc_int32_t>(value));
    text.remove_prefix(std::max<std::size_t>(bytes, 1));
  }
  return width;
}

Transcoded transcode(std::string_view bytes, const char* from, const char* to) {
  if (std::string_view(from) == to) return {std::string(bytes)};
  std::string text(2 * bytes.size(), '\0');  // the most that UTF-8 and UTF-16 grow by
  iconv_t converter = iconv_open(to, from);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw InputError({}, fmt::format("this system's iconv cannot turn {} into {}", from, to));
  }
  char* in = const_cast<char*>(bytes.data());
  char* out = text.data();
  std::size_t unread = bytes.size();
  std::size_t unused = text.size();
  iconv(converter, &in, &unread, &out, &unused);
  iconv_close(converter);
  text.resize(text.size() - unused);
  return {std::move(text), unread == 0};
}

}  // namespace streamproof
