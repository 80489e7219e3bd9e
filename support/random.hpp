// Seeded random numbers. The standard distributions differ between libraries, so none is used.
#pragma once

#include <cstdint>

#include "support/hash.hpp"

namespace streamproof {

// SplitMix64.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() { return scramble(state_ += 0x9e3779b97f4a7c15U); }
  std::uint64_t below(std::uint64_t bound) { return next() % bound; }

 private:
  std::uint64_t state_;
};

}  // namespace streamproof
