// Turns findings into counterexamples, and runs their witnesses on the explorer's machine.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/counterexample.hpp"

namespace streamproof {

// For an error finding. The witness has been re-executed. If the machine cannot show the finding,
// then it and the checker disagree, and this throws a std::logic_error.
Counterexample make_counterexample(const Finding& finding, const std::string& input,
                                   const spec::Settings& settings);

// One for each cause among the errors, from the first finding of that cause.
std::vector<Counterexample> make_counterexamples(const std::vector<Finding>& findings,
                                                 const std::string& input,
                                                 const spec::Settings& settings);

// Runs the witness step by step. Gives the reason if it cannot be run or does not show the finding.
std::optional<std::string> flaw_in_witness(const Counterexample& counterexample);

}  // namespace streamproof
