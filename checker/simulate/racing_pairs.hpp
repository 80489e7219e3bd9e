// A finding names one pair of calls, and stands for every pair of its two statements. Timing may
// bring out any of them, so they are listed here.
#pragma once

#include <span>
#include <vector>

#include "model/finding.hpp"
#include "support/limits.hpp"

namespace streamproof {

struct RacingPair {
  std::uint32_t finding = 0;
  CallId earlier = 0;
  CallId later = 0;  // the same call, for work that is issued after a free
};

// The pairs of each program. For each later call, only the last earlier one of each stream, since
// that ends last. The findings may come from other runs of the same input.
std::vector<std::vector<RacingPair>> racing_pairs(const Schedule& schedule,
                                                  std::span<const Finding> findings,
                                                  const Limits& limits);

}  // namespace streamproof
