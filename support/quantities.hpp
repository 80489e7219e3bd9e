// Times, ratios and sizes as text.
#pragma once

#include <cstdint>
#include <string>

namespace streamproof {

std::string format_duration(std::int64_t nanoseconds);  // `26.1 ms`
std::string format_ratio(double ratio);                 // `58%`, `4.5%`
std::string format_change(double ratio);                // `+54%`
std::string format_bytes(std::int64_t bytes);           // `1.5 MiB`

}  // namespace streamproof
