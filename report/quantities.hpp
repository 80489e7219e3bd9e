// Times, shares and sizes, as the timing reports give them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "checker/simulate/usage.hpp"
#include "report/json/json.hpp"

namespace streamproof::report {

std::string format_share(double share);        // `58%`, `4.5%`
std::string format_change(double share);       // `+54%`
std::string format_bytes(std::int64_t bytes);  // `1.5 MiB`

// A whole number where it is one, and null for none.
Json microseconds(std::optional<Nanoseconds> time);
// `step_us`, `overlap` and the rest, which are all null for a run that hangs.
Json to_json(const std::optional<Usage>& usage);

}  // namespace streamproof::report
