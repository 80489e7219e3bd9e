// Picks expressions out of a spec's statement, to be used again in a new one. Whatever is built
// from them is parsed and checked before anybody sees it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace streamproof::fix {

bool mentions(std::string_view text, std::string_view name);  // as a whole word

// Whether evaluating it once more, or not at all, changes nothing.
bool is_pure(std::string_view expression);

// `x[i]` of `x[i] = ...`, and `h` of `with ... as h`.
std::optional<std::string> assigned_in(std::string_view statement);

// `s` of `with s`, and `i` of `for i in ...` or `for i, x in ...`.
std::optional<std::string> stream_entered_by(std::string_view statement);
std::optional<std::string> loop_variable_of(std::string_view statement);

// `i` of the first `name[i]`.
std::optional<std::string> subscript_of(std::string_view statement, std::string_view name);

struct CallText {
  std::size_t begin = 0;  // of the whole call, in the text
  std::size_t end = 0;
  std::string receiver;  // empty for a function
  std::string argument;  // the first, or empty
};

// The first call of this function or method.
std::optional<CallText> find_call(std::string_view statement, std::string_view name);

// A pure expression for the value that this one is about to give: `xs[0]` for `xs.pop(0)`.
std::optional<std::string> peek(std::string_view expression);

}  // namespace streamproof::fix
