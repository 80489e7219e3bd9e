// Text for a terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/utf8.hpp"

namespace streamproof::report {

// The text with control codes, line breaks, direction overrides and invalid UTF-8 written as
// escapes. Everything that a user wrote goes through this on its way to a report.
std::string printable(std::string_view text);

std::string pad(std::string_view text, std::size_t width);

enum class Tone : std::uint8_t { Error, Warning, Good, Strong, Faint };

struct Style {
  bool colour = false;
  bool terminal = false;  // a patch is then escaped; elsewhere it has to apply

  std::string operator()(Tone tone, std::string_view text) const;
};

}  // namespace streamproof::report
