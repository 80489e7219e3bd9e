#include "report/text/style.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

namespace streamproof::report {
namespace {

bool within(char32_t code, char32_t first, char32_t last) {
  return code >= first && code <= last;
}

bool is_control(char32_t code) {
  return code < 0x20 || within(code, 0x7f, 0x9f) || within(code, 0x2028, 0x202e) ||
         within(code, 0x2066, 0x2069) || within(code, 0xfffe, 0xffff);
}

}  // namespace

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const auto [code, bytes] = first_code_point(text);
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

std::string pad(std::string_view text, std::size_t width) {
  return std::string(text) + std::string(width - std::min(width, display_width(text)), ' ');
}

std::string Style::operator()(Tone tone, std::string_view text) const {
  constexpr std::array<std::string_view, 5> kCodes{"1;31", "1;33", "1;32", "1", "2"};
  if (!colour) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes[static_cast<std::size_t>(tone)], text);
}

}  // namespace streamproof::report
