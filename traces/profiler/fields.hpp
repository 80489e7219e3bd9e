// Lenient readers of one JSON value, for the forms that different profiler versions write.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "model/schedule/ids.hpp"

namespace streamproof::traces {

// Each takes the value's text as it stands in the file, with any quotes and space after it.

std::string_view unquoted(std::string_view token);
std::optional<std::int64_t> token_integer(std::string_view token);

// Microseconds, read without a double, which would lose the nanoseconds of a time since 1970.
// None past a hundred years.
std::optional<Nanoseconds> token_microseconds(std::string_view token);

// A thread or stream, which may be a number or a label such as `stream 7`.
std::int64_t token_identity(std::string_view token);

inline constexpr Nanoseconds kLatestTraceTime = 3'200'000'000'000'000'000;

}  // namespace streamproof::traces
