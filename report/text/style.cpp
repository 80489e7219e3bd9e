#include "report/text/style.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "support/utf8.hpp"

namespace streamproof::report {
namespace {

bool within(char32_t code, char32_t first, char32_t last) {
  return code >= first && code <= last;
}

bool is_control(char32_t code) {
  return code < 0x20 || within(code, 0x7f, 0x9f) || within(code, 0x2028, 0x202e) ||
         within(code, 0x2066, 0x2069) || within(code, 0xfffe, 0xffff);
}

// Without the locale's tables, so that output is the same everywhere.
std::size_t columns(char32_t code) {
  if (within(code, 0x300, 0x36f) || within(code, 0x200b, 0x200f)) return 0;
  const bool wide = within(code, 0x1100, 0x115f) || within(code, 0x2e80, 0xa4cf) ||
                    within(code, 0xac00, 0xd7a3) || within(code, 0xf900, 0xfaff) ||
                    within(code, 0xff01, 0xff60) || within(code, 0x1f300, 0x3fffd);
  return wide ? 2 : 1;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const auto [code, bytes] = spec::first_code_point(text);
    if (bytes == 0 || (bytes == 1 && is_control(code))) {
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else if (is_control(code)) {
      out += fmt::format("\\u{:04x}", static_cast<std::uint32_t>(code));
    } else {
      out += text.substr(0, bytes);
    }
    text.remove_prefix(std::max<std::size_t>(bytes, 1));
  }
  return out;
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const auto [code, bytes] = spec::first_code_point(text);
    width += columns(code);
    text.remove_prefix(std::max<std::size_t>(bytes, 1));
  }
  return width;
}

std::string pad(std::string_view text, std::size_t width) {
  return std::string(text) + std::string(width - std::min(width, display_width(text)), ' ');
}

std::string Style::operator()(Tone tone, std::string_view text) const {
  constexpr std::array<std::string_view, 5> kCodes{"1;31", "1;33", "1;32", "1", "2"};
  if (!colour) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes[static_cast<std::size_t>(tone)], text);
}

}  // namespace streamproof::report
