// Seeded random recordings of a few threads on two GPUs, and a judge of them that tries every order
// of issue on whole streams. It shares nothing with the reader, which gives each thread its shares.
#pragma once

#include <cstdint>
#include <string>

namespace streamproof::testing {

struct RandomThreads {
  std::string recording;  // of the one rank, with a line of source for each call
  // In every order of issue, each two calls that conflict are ordered, and the same way round.
  bool safe = false;
};

RandomThreads random_threads(std::uint64_t seed);

}  // namespace streamproof::testing
