#include "model/language/syntax/lexer.hpp"

#include <charconv>

#include <fmt/core.h>

#include "model/language/syntax/number.hpp"
#include "model/language/syntax/words.hpp"
#include "support/utf8.hpp"

namespace streamproof::spec {
namespace {

class Lexer {
 public:
  Lexer(const Source& source, const Excerpt& excerpt, std::size_t begin, std::size_t end)
      : source_(source),
        excerpt_(excerpt),
        text_(std::string_view(excerpt.text()).substr(0, end)),
        at_(begin) {}

  std::vector<Token> run() {
    while (skip_blanks()) {
      const std::string_view word = leading_word(rest());
      if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) {
        read_numeral();
      } else if (is_one_of(peek(word.size()), "\"'") && !is_keyword(word)) {
        read_string(word);
      } else if (!word.empty()) {
        add(is_keyword(word) ? Token::Kind::Keyword : Token::Kind::Name, word.size());
      } else {
        read_symbol();
      }
    }
    if (!open_.empty()) {
      fail(open_.back(), fmt::format("this `{}` is never closed", text_[open_.back()]), "close it");
    }
    if (!tokens_.empty()) at_ = tokens_.back().index + tokens_.back().text.size();
    add(Token::Kind::End, 0);
    return std::move(tokens_);
  }

 private:
  std::string_view rest() const { return text_.substr(at_); }
  char peek(std::size_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }

  [[noreturn]] void fail(std::size_t index, const std::string& message, std::string help) const {
    source_.fail(excerpt_.offset_of(index), message, std::move(help));
  }

  void add(Token::Kind kind, std::size_t length, Value number = {}) {
    tokens_.push_back({kind, static_cast<std::uint32_t>(at_), rest().substr(0, length), number});
    at_ += length;
  }

  // False at the end of the text.
  bool skip_blanks() {
    bool new_line = false;
    while (at_ < text_.size()) {
      if (peek() == '#') {
        at_ = std::min(text_.find('\n', at_), text_.size());
      } else if (peek() == '\\' && is_space(peek(1))) {
        at_ += 2;
      } else if (is_space(peek())) {
        new_line |= text_[at_++] == '\n';
      } else if (new_line && open_.empty() && !tokens_.empty()) {
        fail(at_, "this is a second line in one statement",
             "give each statement a dash of its own, and put a long expression in parentheses");
      } else {
        return true;
      }
    }
    return false;
  }

  void read_numeral() {
    std::size_t length = leading_word(rest()).size();
    if (peek(length) == '.') length += 1 + leading_word(rest().substr(length + 1)).size();
    if (is_one_of(peek(length - 1), "eE") && is_one_of(peek(length), "+-") && peek(1) != 'x') {
      length += 1 + leading_word(rest().substr(length + 1)).size();
    }
    const std::string_view word = rest().substr(0, length);
    const Number number = read_number(word);
    if (number.flaw != Number::Flaw::None) {
      fail_number(source_, excerpt_.offset_of(at_), word, number.flaw);
    }
    add(Token::Kind::Number, length, number.value);
  }

  void read_string(std::string_view prefix) {
    if (!is_one_of(prefix, {"", "f", "F"})) {
      fail(at_, fmt::format("a string cannot have the prefix `{}`", prefix),
           "only `f` may stand before the quote; is a comma or an operator missing?");
    }
    at_ += prefix.size();
    std::size_t length = 1;
    for (; peek(length) != peek(); length += peek(length) == '\\' ? 2 : 1) {
      if (at_ + length >= text_.size()) {
        fail(at_, "this string is never closed", "add the closing quote");
      }
    }
    if (length == 1 && peek(2) == peek()) {
      fail(at_, "the spec language has no triple-quoted strings",
           "use one pair of quotes, or `#` for a comment");
    }
    add(prefix.empty() ? Token::Kind::String : Token::Kind::FormatString, length + 1);
  }

  void read_symbol() {
    for (const std::string_view symbol : {"//=", "//", "**", "==", "!=", "<=", ">=", "+=", "-=",
                                          "*=", "/=", "%=", "<<", ">>", ":=", "->", "&&", "||"}) {
      if (rest().starts_with(symbol)) return add(Token::Kind::Symbol, symbol.size());
    }
    if (!is_one_of(peek(), "+-*/%<>=()[]{},:.;&|^~@!")) {
      const CodePoint c = first_code_point(rest());
      const std::string shown =
          c.value > ' ' ? fmt::format("`{}` ", rest().substr(0, c.bytes)) : "";
      fail(at_,
           fmt::format("the character {}(U+{:04X}) has no meaning here", shown, unsigned{c.value}),
           c.bytes > 1 ? "retype it: quotes, dashes and spaces must be the plain ASCII ones" : "");
    }
    follow_brackets();
    add(Token::Kind::Symbol, 1);
  }

  void follow_brackets() {
    if (is_one_of(peek(), "([{")) open_.push_back(at_);
    const std::size_t kind = std::string_view(")]}").find(peek());
    if (kind == std::string_view::npos) return;
    if (open_.empty()) fail(at_, fmt::format("this `{}` closes nothing", peek()), "remove it");
    const char opener = text_[open_.back()];
    if (opener != "([{"[kind]) {
      fail(at_, fmt::format("this `{}` does not match the `{}` before it", peek(), opener),
           fmt::format("close the `{}` first", opener));
    }
    open_.pop_back();
  }

  const Source& source_;
  const Excerpt& excerpt_;
  std::string_view text_;
  std::size_t at_;
  std::vector<Token> tokens_;
  std::vector<std::size_t> open_;
};

}  // namespace

std::vector<Token> tokenize(const Source& source, const Excerpt& excerpt, std::size_t begin,
                            std::size_t end) {
  return Lexer(source, excerpt, begin, end).run();
}

std::size_t unescape(const Source& source, const Excerpt& excerpt, std::size_t index,
                     std::string& text) {
  const std::string_view rest = std::string_view(excerpt.text()).substr(index);
  if (rest[0] != '\\') {
    text += rest[0];
    return index + 1;
  }
  if (const std::size_t simple = std::string_view("\\'\"ntrabfv").find(rest[1]);
      simple != std::string_view::npos) {
    text += "\\'\"\n\t\r\a\b\f\v"[simple];
    return index + 2;
  }
  if (!is_one_of(rest[1], "xuUN01234567")) {
    text += '\\';  // as in Python, the backslash of an unknown escape stays
    return index + 1;
  }
  const std::size_t length = rest[1] == 'x' ? 2 : rest[1] == 'u' ? 4 : 8;
  const std::string_view digits = rest.substr(2, length);
  std::uint32_t code = 0;
  const char* stop = std::from_chars(digits.data(), digits.data() + digits.size(), code, 16).ptr;
  if (!is_one_of(rest[1], "xuU") || static_cast<std::size_t>(stop - digits.data()) != length ||
      code == 0 || !append_code_point(text, code)) {
    source.fail(excerpt.offset_of(index), "this escape names no character that a string can hold",
                "write the character itself, or `\\\\` for a backslash");
  }
  return index + 2 + length;
}

}  // namespace streamproof::spec
