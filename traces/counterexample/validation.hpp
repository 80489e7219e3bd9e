// Holds what a counterexample file says to the invariants that the rest of the program relies on.
#pragma once

#include <string>

#include "model/counterexample.hpp"
#include "support/limits.hpp"

namespace streamproof::traces {

// Names and statements are taken to be valid: the reader has made their ids.
void validate_counterexample(const Counterexample& counterexample, const std::string& path,
                             const Limits& limits);

[[noreturn]] void refuse_counterexample(const std::string& path, const std::string& problem);

}  // namespace streamproof::traces
