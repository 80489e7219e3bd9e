#include "model/language/syntax/words.hpp"

#include "support/suggest.hpp"
#include "support/utf8.hpp"

namespace streamproof::spec {
namespace {

// Beyond ASCII all counts as a letter but the spaces, quotes, dashes and signs that come with text
// pasted from a document.
bool is_word_character(char32_t c) {
  const auto within = [c](char32_t first, char32_t last) { return c >= first && c <= last; };
  if (c < 0x80) return within('a', 'z') || within('A', 'Z') || within('0', '9') || c == '_';
  const bool sign = (c < 0xC0 && c != U'µ') || c == U'×' || c == U'÷' || within(0x2000, 0x206F) ||
                    within(0x2190, 0x2BFF) || within(0x3000, 0x3003) || within(0xFEFF, 0xFF20);
  return !sign;
}

}  // namespace

std::string_view leading_word(std::string_view text) {
  std::size_t length = 0;
  while (true) {
    const CodePoint c = first_code_point(text.substr(length));
    if (c.bytes == 0 || !is_word_character(c.value)) return text.substr(0, length);
    length += c.bytes;
  }
}

bool is_block_keyword(std::string_view word) {
  return is_one_of(word, {"if", "elif", "else", "for", "while", "def", "with"});
}

bool is_keyword(std::string_view word) {
  return is_block_keyword(word) ||
         is_one_of(word, {"False",  "None",     "True",    "and",   "as",       "assert", "async",
                          "await",  "break",    "class",   "del",   "continue", "except", "from",
                          "global", "import",   "finally", "in",    "is",       "lambda", "not",
                          "or",     "nonlocal", "pass",    "raise", "return",   "try",    "yield"});
}

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && leading_word(text).size() == text.size();
}

std::string nearest_or_all(std::string_view wrong, const std::vector<std::string>& known) {
  std::string help = did_you_mean(wrong, known);
  if (!help.empty() || known.empty()) return help;
  help = known.size() == 1 ? "there is only " : "there are ";
  for (std::size_t i = 0; i < known.size(); ++i) {
    if (i > 0) help += i + 1 == known.size() ? " and " : ", ";
    help += "`" + known[i] + "`";
  }
  return help;
}

}  // namespace streamproof::spec
