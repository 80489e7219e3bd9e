// A counterexample's witness, for a terminal and as JSON.
#pragma once

#include <string>

#include "model/counterexample.hpp"
#include "report/text/style.hpp"

namespace streamproof::report {

// The finding, then the witness with a column for each stream. Of a long one only the last steps
// are shown, unless `whole`.
std::string witness_text(const Counterexample& counterexample, const Style& style, bool whole);
std::string witness_json(const Counterexample& counterexample);

}  // namespace streamproof::report
