// What `simulate` prints.
#pragma once

#include <string>
#include <vector>

#include "checker/simulate/simulation_report.hpp"
#include "report/json/json.hpp"
#include "report/text/style.hpp"

namespace streamproof::report {

// What the figures rest on, beside the caveats of the input. Nothing here is escaped.
std::vector<std::string> simulation_notes(const SimulationReport& timing);

// Of ascending times, the least that this percentage of them does not pass.
Nanoseconds percentile(const std::vector<Nanoseconds>& times, std::size_t percent);

std::string simulate_text(const Heading& heading, const SimulationReport& timing,
                          const Style& style);
Json simulate_json(const Heading& heading, const SimulationReport& timing);

}  // namespace streamproof::report
