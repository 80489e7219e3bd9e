#include "checker/fix/code.hpp"

#include <algorithm>
#include <array>

#include "support/text.hpp"

namespace streamproof::fix {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

bool is_word_byte(char c) {
  return is_alphanumeric(c) || c == '_' || static_cast<unsigned char>(c) >= 0x80;
}

std::string stripped(std::string_view text, std::string_view unwanted = " \t\n") {
  const std::size_t first = text.find_first_not_of(unwanted);
  if (first == kNowhere) return {};
  return std::string(text.substr(first, text.find_last_not_of(unwanted) - first + 1));
}

// The text with the inside of each string blanked, so that brackets and words there do not count.
std::string without_strings(std::string_view text) {
  std::string bare(text);
  char quote = 0;
  for (std::size_t i = 0; i < bare.size(); ++i) {
    if (quote == 0) {
      if (bare[i] == '"' || bare[i] == '\'') quote = bare[i];
    } else if (bare[i] == quote) {
      quote = 0;
    } else {
      if (bare[i] == '\\' && i + 1 < bare.size()) bare[i++] = ' ';
      bare[i] = ' ';
    }
  }
  return bare;
}

int nesting_step(char c) {
  return c == '(' || c == '[' ? 1 : c == ')' || c == ']' ? -1 : 0;
}

// The first of `stops` that lies in no bracket opened at or after `from`.
std::size_t find_unnested(std::string_view bare, std::string_view stops, std::size_t from) {
  int depth = 0;
  for (std::size_t i = from; i < bare.size(); ++i) {
    if (depth == 0 && stops.find(bare[i]) != kNowhere) return i;
    depth += nesting_step(bare[i]);
  }
  return kNowhere;
}

// The first whole word `name` that `next` follows, or that anything follows if `next` is 0.
std::size_t find_word(std::string_view bare, std::string_view name, char next = 0) {
  for (std::size_t at = bare.find(name); at != kNowhere; at = bare.find(name, at + 1)) {
    const std::size_t end = at + name.size();
    if (at > 0 && is_word_byte(bare[at - 1])) continue;
    if (end < bare.size() && is_word_byte(bare[end])) continue;
    const std::size_t follower = bare.find_first_not_of(' ', end);
    if (next == 0 || (follower != kNowhere && bare[follower] == next)) return at;
  }
  return kNowhere;
}

// Where the chain of names, dots and brackets that ends at `end` begins.
std::size_t primary_begin(std::string_view bare, std::size_t end) {
  for (int depth = 0; end > 0; --end) {
    const char c = bare[end - 1];
    if (depth == 0 && !is_word_byte(c) && c != '.' && nesting_step(c) >= 0) break;
    depth -= nesting_step(c);
  }
  return end;
}

}  // namespace

bool mentions(std::string_view text, std::string_view name) {
  return find_word(text, name) != kNowhere;
}

bool is_pure(std::string_view expression) {
  constexpr std::array<std::string_view, 7> kPure{"len", "min",  "max",           "sum",
                                                  "abs", "pair", "current_stream"};
  const std::string bare = without_strings(expression);
  for (std::size_t open = bare.find('('); open != kNowhere; open = bare.find('(', open + 1)) {
    const std::string before = stripped(std::string_view(bare).substr(0, open));
    std::size_t begin = before.size();
    while (begin > 0 && is_word_byte(before[begin - 1])) --begin;
    const std::string callee = before.substr(begin);
    if (callee.empty() && !before.ends_with(']') && !before.ends_with(')')) continue;
    if (std::find(kPure.begin(), kPure.end(), callee) == kPure.end()) return false;
  }
  return true;
}

std::optional<std::string> assigned_in(std::string_view statement) {
  const std::string bare = without_strings(statement);
  if (bare.starts_with("with ")) {
    const std::size_t as = find_word(bare, "as");
    if (as == kNowhere) return std::nullopt;
    return stripped(statement.substr(as + 2), " :");
  }
  const std::size_t equals = find_unnested(bare, "=", 0);
  if (equals == kNowhere || bare.compare(equals, 2, "==") == 0) return std::nullopt;
  std::string target = stripped(statement.substr(0, equals));
  if (target.empty() || primary_begin(bare, target.size()) != 0) return std::nullopt;
  return target;
}

std::optional<std::string> stream_entered_by(std::string_view statement) {
  if (!statement.starts_with("with ") || find_call(statement, "batch")) return std::nullopt;
  const std::string stream = stripped(statement.substr(5), " :");
  return primary_begin(without_strings(stream), stream.size()) == 0 ? stream : "(" + stream + ")";
}

std::optional<std::string> loop_variable_of(std::string_view statement) {
  if (!statement.starts_with("for ")) return std::nullopt;
  const std::string rest = stripped(statement.substr(4), " (");
  return std::string(rest.begin(), std::find_if_not(rest.begin(), rest.end(), is_word_byte));
}

std::optional<std::string> subscript_of(std::string_view text, std::string_view name) {
  const std::string bare = without_strings(text);
  const std::size_t at = find_word(bare, name, '[');
  if (at == kNowhere) return std::nullopt;
  const std::size_t begin = bare.find('[', at) + 1;
  const std::size_t end = find_unnested(bare, "]:", begin);
  if (end == kNowhere || bare[end] == ':') return std::nullopt;
  return stripped(text.substr(begin, end - begin));
}

std::optional<CallText> find_call(std::string_view text, std::string_view name) {
  const std::string bare = without_strings(text);
  const std::size_t at = find_word(bare, name, '(');
  if (at == kNowhere) return std::nullopt;
  const std::size_t inside = bare.find('(', at) + 1;
  const std::size_t close = find_unnested(bare, ")", inside);
  if (close == kNowhere) return std::nullopt;
  CallText call{primary_begin(bare, at), close + 1};
  if (call.begin < at) call.receiver = text.substr(call.begin, at - 1 - call.begin);
  call.argument = stripped(text.substr(inside, find_unnested(bare, ",)", inside) - inside));
  return call;
}

std::optional<std::string> peek(std::string_view expression) {
  std::string value(expression);
  if (const std::optional<CallText> pop = find_call(value, "pop")) {
    const std::string index = pop->argument.empty() ? "-1" : pop->argument;
    value.replace(pop->begin, pop->end - pop->begin, pop->receiver + "[" + index + "]");
  }
  if (value.empty() || !is_pure(value)) return std::nullopt;
  return value;
}

}  // namespace streamproof::fix
