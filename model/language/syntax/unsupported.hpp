// What to write in place of the Python, and the PyTorch, that the spec language leaves out.
#pragma once

#include <optional>
#include <string_view>

namespace streamproof::spec {

// For a keyword or an operator.
std::optional<std::string_view> instead_of_syntax(std::string_view token);

// For a name or a method.
std::optional<std::string_view> instead_of_name(std::string_view name);

}  // namespace streamproof::spec
