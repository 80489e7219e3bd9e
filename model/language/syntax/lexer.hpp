#pragma once

#include <string_view>
#include <vector>

#include "model/language/source.hpp"
#include "model/language/vm/value.hpp"

namespace streamproof::spec {

struct Token {
  enum class Kind : std::uint8_t { Name, Keyword, Number, String, FormatString, Symbol, End };

  Kind kind = Kind::End;
  std::uint32_t index = 0;  // into the excerpt
  std::string_view text;    // a string's has its quotes, and no `f`
  Value number;
};

// The tokens of the excerpt from `begin` to `end`, and then End.
std::vector<Token> tokenize(const Source& source, const Excerpt& excerpt, std::size_t begin,
                            std::size_t end);

// Appends what the character or escape at `index` of a string stands for, and gives the next index.
std::size_t unescape(const Source& source, const Excerpt& excerpt, std::size_t index,
                     std::string& text);

}  // namespace streamproof::spec
