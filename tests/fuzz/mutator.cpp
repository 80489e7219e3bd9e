#include "fuzz/mutator.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <random>

#include "support/error.hpp"
#include "traces/counterexample/checksum.hpp"

namespace streamproof::fuzz {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

// Either side of the bounds of the integer types, and of the readers' own.
constexpr std::array<std::string_view, 23> kEdgeNumbers{"0",
                                                        "1",
                                                        "-1",
                                                        "63",
                                                        "65535",
                                                        "65536",
                                                        "1000000",
                                                        "2147483647",
                                                        "2147483648",
                                                        "4294967294",
                                                        "4294967295",
                                                        "4294967296",
                                                        "86400000000",
                                                        "281474976710656",
                                                        "2000000000000000",
                                                        "-2000000000000000",
                                                        "4611686018427387904",
                                                        "9223372036854775807",
                                                        "-9223372036854775808",
                                                        "18446744073709551615",
                                                        "0.001",
                                                        "1e15",
                                                        "1e308"};

// A JSON value, or a word, bracket or line of a spec.
struct Piece {
  std::size_t label;  // where its key begins, if it has one
  std::size_t begin;
  std::size_t end;
  std::string_view role;  // pieces of one role can stand in for each other
  char separator;         // between it and its like; 0 if it stands in no list
};

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

bool is_word_byte(char c) {
  return is_digit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

std::size_t end_of_string(std::string_view text, std::size_t at) {
  for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1 : 0;
  return std::min(at + 1, text.size());
}

// Takes any text, since the other mutations leave JSON broken.
std::vector<Piece> json_pieces(std::string_view text) {
  std::vector<Piece> pieces;
  std::vector<Piece> open;
  std::string_view key;
  for (std::size_t at = 0, end = 0; at < text.size(); at = end) {
    const char c = text[at];
    end = at + 1;
    if ((c == ']' || c == '}') && !open.empty()) {
      open.back().end = end;
      pieces.push_back(open.back());
      open.pop_back();
    }
    const bool opens = c == '[' || c == '{';
    if (!opens && c != '"' && c != '-' && !is_word_byte(c)) continue;
    end = c == '"' ? end_of_string(text, at)
          : opens  ? end
                   : std::min(text.find_first_of(",]} \n", at), text.size());
    if (c == '"' && text.substr(end).starts_with(':')) {
      key = text.substr(at, end - at);
      continue;
    }
    Piece piece{at, at, end, text.substr(at, is_digit(c) ? 0 : 1), open.empty() ? '\n' : ','};
    if (!key.empty()) piece.label = key.data() - text.data();
    if (!key.empty()) piece.role = key;
    // The items of a list are known by its key, less a quote.
    if (key.empty() && c == '{' && !open.empty() && open.back().role.size() > 1) {
      piece.role = open.back().role.substr(1);
    }
    key = {};
    (opens ? open : pieces).push_back(piece);
  }
  return pieces;
}

std::vector<Piece> spec_pieces(std::string_view text) {
  std::vector<Piece> pieces;
  std::vector<std::size_t> open;
  std::size_t line = 0;
  for (std::size_t at = 0, end = 0; at < text.size(); at = end) {
    const char c = text[at];
    end = at + 1;
    if (is_word_byte(c)) {
      while (end < text.size() && is_word_byte(text[end])) ++end;
      pieces.push_back({at, at, end, text.substr(end).starts_with('(') ? "callee" : "operand", 0});
    } else if (c == '(' || c == '[' || c == '{') {
      open.push_back(at);
    } else if ((c == ')' || c == ']' || c == '}') && !open.empty()) {
      pieces.push_back({open.back(), open.back(), end, c == ')' ? "arguments" : "operand", 0});
      open.pop_back();
    } else if (std::string_view("+*/%<>").find(c) != kNowhere) {
      pieces.push_back({at, at, end, "operator", 0});
    } else if (c == '\n') {
      if (at > line) pieces.push_back({line, line, at, "line", '\n'});
      line = end;
    }
  }
  return pieces;
}

class Mutation {
 public:
  Mutation(std::string_view text, Syntax syntax, unsigned seed)
      : text_(text), json_(syntax != Syntax::Lines), random_(seed), pieces_(pieces_of(text)) {}

  bool possible() const { return !pieces_.empty(); }

  std::string apply(std::string_view donor, const std::vector<std::string>& dictionary) {
    const Piece piece = pick(pieces_);
    const std::string_view value = text_.substr(piece.begin, piece.end - piece.begin);
    const bool nests = value.starts_with('[') || value.starts_with('{') || piece.role == "line";
    const std::size_t way = random_() % 10;
    if (piece.separator != 0 && way < (nests ? 3 : 1)) return without(piece);
    if (way < (nests ? 7 : 0) && piece.separator != 0) return with_neighbour(piece, donor);
    if (way == 1 && json_ && !dictionary.empty()) return with_field(piece, pick(dictionary));
    if (way < 5 || nests) return replaced(piece, text_of_like(piece, donor));
    if (is_digit(value.back()) || way == 5 || dictionary.empty()) {
      return replaced(piece, number_near(value));
    }
    if (value == "true" || value == "false") {
      return replaced(piece, value == "true" ? "false" : "true");
    }
    return replaced(piece, json_ ? '"' + pick(dictionary) + '"' : pick(dictionary));
  }

 private:
  std::vector<Piece> pieces_of(std::string_view text) const {
    return json_ ? json_pieces(text) : spec_pieces(text);
  }

  template <class List>
  const typename List::value_type& pick(const List& list) {
    return list[random_() % list.size()];
  }

  std::string number_near(std::string_view value) {
    std::int64_t number = 0;
    std::from_chars(value.data(), value.data() + value.size(), number);
    const auto step = static_cast<std::int64_t>(random_() % 2 == 0 ? 1 : random_() % 200);
    switch (random_() % 4) {
      case 0: return std::string(pick(kEdgeNumbers));
      case 1: return std::to_string(random_() % 5);
      case 2: return std::to_string(std::min(number, INT64_MAX - step) + step);
      default: return std::to_string(std::max(number, INT64_MIN + step) - step);
    }
  }

  std::string text_of_like(const Piece& piece, std::string_view donor, bool with_key = false) {
    std::vector<Piece> like = donor.data() == text_.data() ? pieces_ : pieces_of(donor);
    if (with_key || random_() % 8 != 0) {
      std::erase_if(like, [&](const Piece& other) { return other.role != piece.role; });
    }
    if (like.empty()) return json_ ? "null" : "None";
    const Piece& other = pick(like);
    const std::size_t begin = with_key ? other.label : other.begin;
    return std::string(donor.substr(begin, other.end - begin));
  }

  // At times wherever the same stands, which keeps the ranks of a job in step.
  std::string replaced(const Piece& piece, const std::string& value) {
    std::string result(text_);
    if (random_() % 4 != 0) return result.replace(piece.begin, piece.end - piece.begin, value);
    const std::string_view old = text_.substr(piece.begin, piece.end - piece.begin);
    for (auto other = pieces_.rbegin(); other != pieces_.rend(); ++other) {
      if (other->role == piece.role &&
          text_.substr(other->begin, other->end - other->begin) == old) {
        result.replace(other->begin, old.size(), value);
      }
    }
    return result;
  }

  std::string without(const Piece& piece) const {
    std::size_t begin = piece.label;
    std::size_t end = piece.end;
    if (text_.substr(end).starts_with(piece.separator)) {
      ++end;
    } else if (const std::size_t before = text_.substr(0, begin).find_last_not_of(" \n");
               before != kNowhere && text_[before] == ',') {
      begin = before;
    }
    return std::string(text_).erase(begin, end - begin);
  }

  std::string with_neighbour(const Piece& piece, std::string_view donor) {
    return std::string(text_).insert(piece.end, piece.separator + text_of_like(piece, donor, true));
  }

  std::string with_field(const Piece& piece, const std::string& key) {
    const std::string value = random_() % 2 == 0 ? "true" : number_near("");
    const std::string label = piece.label < piece.begin ? '"' + key + "\":" : "";
    return std::string(text_).insert(piece.label, label + value + ',');
  }

  std::string_view text_;
  bool json_;
  std::minstd_rand random_;
  std::vector<Piece> pieces_;
};

}  // namespace

bool mutate(std::string& input, std::string_view donor, Syntax syntax,
            const std::vector<std::string>& dictionary, unsigned seed) {
  Mutation mutation(input, syntax, seed);
  if (!mutation.possible()) return false;
  input = mutation.apply(donor, dictionary);
  return true;
}

void seal(std::string& counterexample) {
  constexpr std::string_view kKey = R"("checksum": ")";
  const std::size_t at = counterexample.find(kKey);
  if (at == kNowhere) return;
  try {
    const std::string checksum = traces::counterexample_checksum(counterexample);
    counterexample.replace(at + kKey.size(), checksum.size(), checksum);
  } catch (const InputError&) {  // it is no JSON, and the reader says so before it looks at the sum
  }
}

}  // namespace streamproof::fuzz
