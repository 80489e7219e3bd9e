// Overlap without durations: how many communication calls are unordered with some kernel.
#pragma once

#include <cstdint>

#include "model/schedule/schedule.hpp"
#include "support/limits.hpp"

namespace streamproof {

struct Concurrency {
  std::uint64_t communications = 0;  // of all ranks
  std::uint64_t concurrent = 0;

  double share() const {
    return communications == 0
               ? 0
               : static_cast<double>(concurrent) / static_cast<double>(communications);
  }
};

// It moves no data and comes only once, so it does not count as communication.
bool makes_communicator(const Program& program, CallId id);

// Judged by each rank's own order.
Concurrency concurrency_of(const Schedule& schedule, const Limits& limits = {});

}  // namespace streamproof
