// Matches the arguments of a call with the parameters of a function, as Python does.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/language/syntax/syntax.hpp"

namespace streamproof::spec {

struct Signature {
  struct Parameter {
    std::string name;
    std::string alias;
    bool required = true;
  };

  // From `send(x|tensor, dst, *, group=)`, `min(..., default=)`, or for a method `.pop(i=)`.
  static Signature parse(std::string_view text);

  std::string name;
  std::vector<Parameter> parameters;  // a method's first is its object
  std::size_t positional = 0;         // how many of them may go without their keyword
  bool variadic = false;              // it takes any number of other positional arguments
  bool method = false;
  bool attribute = false;  // a method that is written without a call
};

// For each parameter, which of the arguments it takes, or kNone.
using Binding = std::vector<std::uint32_t>;

Binding bind_arguments(const Source& source, const Signature& signature,
                       const std::vector<Connective>& arguments, Offset call);

}  // namespace streamproof::spec
