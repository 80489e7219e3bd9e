#pragma once

#include <optional>

#include "model/language/syntax/syntax.hpp"
#include "model/language/yaml/document.hpp"

namespace streamproof::spec {

// The statements under the key `program`.
StmtList parse_program(const Source& source, const Limits& limits, const Node& program);

// One statement, or the head of a block, as `Stmt::text` has it. None if it is neither.
std::optional<Stmt> parse_statement(std::string_view text);

}  // namespace streamproof::spec
