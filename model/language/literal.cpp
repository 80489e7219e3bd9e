#include "model/language/literal.hpp"

#include <fmt/core.h>

#include "model/language/syntax/number.hpp"
#include "model/language/syntax/words.hpp"

namespace streamproof::spec {
namespace {

Literal string_literal(std::string_view text) {
  return {Value::of(Type::String), std::string(text)};
}

Number read_signed(std::string_view word) {
  const bool negative = word.starts_with('-');
  Number number = read_number(word.substr(negative || word.starts_with('+') ? 1 : 0));
  if (negative && number.value.type == Type::Float) {
    number.value = Value::real(-number.value.number());
  } else if (negative) {
    number.value.a = -number.value.a;
  }
  return number;
}

bool is_true_or_false(std::string_view word) {
  return is_one_of(word, {"true", "True", "TRUE", "false", "False", "FALSE"});
}

bool is_none(std::string_view word) {
  return is_one_of(word, {"None", "null", "Null", "NULL", "~"});
}

Literal read_word(const Source& source, Offset offset, const std::string& word) {
  if (is_none(word)) return {};
  if (const std::optional<bool> truth = read_switch(word)) {
    if (is_true_or_false(word)) return {Value::boolean(*truth)};
    source.fail(
        offset, fmt::format("`{}` is a boolean to some YAML readers and a string to others", word),
        fmt::format("write `{}` for the boolean, or `\"{}\"` for the string", *truth, word));
  }
  const Number number = read_signed(word);
  if (number.flaw == Number::Flaw::NotANumber) return string_literal(word);
  if (number.flaw != Number::Flaw::None) fail_number(source, offset, word, number.flaw);
  return {number.value};
}

// JSON has no other way to write `2ms`, and a tool that converts from YAML quotes `5e8` as well.
Literal read_quoted(const std::string& text) {
  const Number number = read_signed(text);
  const bool is_number = number.has_exponent || number.value.type == Type::Duration;
  return is_number && number.flaw == Number::Flaw::None ? Literal{number.value}
                                                        : string_literal(text);
}

std::string spell_string(const std::string& text) {
  if (is_identifier(text) && !is_none(text) && !read_switch(text)) return text;
  std::string quoted = "\"";
  for (const char c : text) {
    if (is_one_of(c, "\"\\")) quoted += '\\';
    const bool is_control = (c >= 0 && c < ' ') || c == '\x7F';
    quoted += is_control ? fmt::format("\\x{:02x}", int{c}) : std::string(1, c);
  }
  return quoted + '"';
}

}  // namespace

std::optional<bool> read_switch(std::string_view word) {
  if (is_one_of(word, {"true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON"})) return true;
  if (is_one_of(word, {"false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF"})) {
    return false;
  }
  return std::nullopt;
}

Literal read_literal(const Source& source, const Node& node) {
  if (node.kind == Node::Kind::Missing || node.kind == Node::Kind::Mapping) {
    source.fail(node.offset, node.is_empty() ? "this has no value" : "a param cannot be a mapping",
                "give it a number, a boolean, a string, a duration, a list or `None`");
  }
  if (node.kind == Node::Kind::Null) return {};
  if (node.kind == Node::Kind::Scalar) {
    return node.quoted ? read_quoted(node.text()) : read_word(source, node.offset, node.text());
  }
  Literal list{Value::of(Type::List)};
  for (const Node* item : node.items) list.items.push_back(read_literal(source, *item));
  return list;
}

Literal parse_setting(std::string_view text, const Literal& usual, const Limits& limits) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  if (const std::optional<bool> truth = read_switch(text); truth && !is_true_or_false(text)) {
    if (usual.value.type == Type::Bool) return {Value::boolean(*truth)};
    if (usual.value.type == Type::String) return string_literal(text);
  }
  try {
    const Source source(text, "");
    if (text.empty() || !is_one_of(text[0], "[{\"'")) return read_word(source, 0, source.text());
    const Document document(source, limits);
    return read_literal(source, document.root());
  } catch (const InputError& error) {
    throw InputError({}, error.what(), error.help());
  }
}

std::string spell(const Literal& literal) {
  switch (literal.value.type) {
    case Type::None: return "None";
    case Type::Bool: return literal.value.a != 0 ? "true" : "false";
    case Type::Int: return std::to_string(literal.value.a);
    case Type::Duration: return format_duration(literal.value.a);
    case Type::String: return spell_string(literal.text);
    case Type::Float: {
      const std::string text = format_float(literal.value.number());
      const std::size_t exponent = text.find("e+");  // which would read back as an integer
      return exponent == std::string::npos ? text : fmt::format("{:.1f}", literal.value.number());
    }
    default: break;
  }
  std::string text = "[";
  for (const Literal& item : literal.items) text += (text.size() > 1 ? ", " : "") + spell(item);
  return text + "]";
}

}  // namespace streamproof::spec
