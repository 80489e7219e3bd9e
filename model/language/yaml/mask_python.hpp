// Hides the Python in a spec from the YAML parser, which would split `x[0 : n]` at the colon, cut
// "a #1" at the hash and break `{size: max(n, 2)}` at the comma.
#pragma once

#include <map>
#include <optional>

#include "model/language/source.hpp"
#include "support/limits.hpp"

namespace streamproof::spec {

struct MaskedSource {
  std::string yaml;  // as long as the source, with a one-letter scalar where each piece began
  std::map<Offset, Excerpt> pieces;
};

MaskedSource mask_python(const Source& source, const Limits& limits);

// The offset past the anchors and tags at `at`, and the spaces after them.
std::size_t skip_properties(std::string_view text, std::size_t at);

// The character beyond U+FFFF that JSON writes as two `\u` escapes, if `text` starts with one.
std::optional<char32_t> escaped_pair(std::string_view text);

}  // namespace streamproof::spec
