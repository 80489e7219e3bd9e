// What one run changes about the durations that a schedule gives.
#pragma once

#include <cstdint>

#include "model/schedule/ids.hpp"

namespace streamproof {

inline constexpr std::int64_t kMillion = 1'000'000;

// Factors, in millionths: whole numbers round alike on every machine.
struct Scale {
  std::int64_t compute = kMillion;  // all work on a stream that is not communication
  std::int64_t communication = kMillion;
  std::int64_t host = kMillion;  // launches, measured delays and the host's own work

  bool operator==(const Scale&) const = default;
};

struct Timings {
  Scale scale;
  std::int64_t jitter = 0;  // each duration moves by up to this many millionths, either way
  std::uint64_t seed = 0;

  StatementId without = kNone;  // the waits of this statement hold nothing up
  StatementId retimed = kNone;  // the work of this statement takes `retimed_to`
  Nanoseconds retimed_to = 0;
};

// Both throw an InputError where the result does not fit.
Nanoseconds add_time(Nanoseconds a, Nanoseconds b);
Nanoseconds scale_time(Nanoseconds time, std::int64_t millionths);

// The time after jitter. Equal keys draw alike, so the order of the draws plays no part.
Nanoseconds jittered(Nanoseconds time, const Timings& timings, std::uint64_t key);

}  // namespace streamproof
