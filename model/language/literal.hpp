// The value of a param, as it is written in the header or after `--set`.
#pragma once

#include <optional>

#include "model/language/vm/value.hpp"
#include "model/language/yaml/document.hpp"

namespace streamproof::spec {

struct Literal {
  Value value = Value::none();  // of a string or a list, only the type
  std::string text;
  std::vector<Literal> items;
};

Literal read_literal(const Source& source, const Node& node);

// YAML's six spellings of a boolean, with any capitals that it allows.
std::optional<bool> read_switch(std::string_view word);

// `usual` is the param's own value, which says what `on` or `no` means. Errors have no location.
Literal parse_setting(std::string_view text, const Literal& usual, const Limits& limits);

std::string spell(const Literal& literal);  // so that parse_setting reads it back

}  // namespace streamproof::spec
