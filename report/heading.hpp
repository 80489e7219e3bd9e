#pragma once

#include <string>

#include "model/language/spec.hpp"

namespace streamproof::report {

// What a result is about: an input, and the values that a sweep or `--set` gave it.
struct Heading {
  std::string input;
  spec::Settings settings;
};

std::string to_string(const Heading& heading);  // `zero2.yaml [buckets=2, ranks=4]`

}  // namespace streamproof::report
