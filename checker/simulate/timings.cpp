#include "checker/simulate/timings.hpp"

#include "support/error.hpp"
#include "support/hash.hpp"

namespace streamproof {
namespace {

[[noreturn]] void refuse_endless_time() {
  throw InputError({}, "the simulated time passes 292 years, which is all that the clock holds",
                   "give shorter durations, or a smaller --scale");
}

}  // namespace

Nanoseconds add_time(Nanoseconds a, Nanoseconds b) {
  Nanoseconds sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) refuse_endless_time();
  return sum;
}

Nanoseconds scale_time(Nanoseconds time, std::int64_t millionths) {
  if (millionths == kMillion) return time;
  Nanoseconds whole = 0;
  Nanoseconds part = 0;
  if (__builtin_mul_overflow(time / kMillion, millionths, &whole) ||
      __builtin_mul_overflow(time % kMillion, millionths, &part)) {
    refuse_endless_time();
  }
  return add_time(whole, part / kMillion);
}

Nanoseconds jittered(Nanoseconds time, const Timings& timings, std::uint64_t key) {
  if (timings.jitter == 0) return time;
  const auto outcomes = static_cast<std::uint64_t>(2 * timings.jitter + 1);
  const auto draw = static_cast<std::int64_t>(Hash().add(timings.seed).add(key).value() % outcomes);
  return scale_time(time, kMillion - timings.jitter + draw);
}

}  // namespace streamproof
