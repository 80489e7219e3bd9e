// How the program ends when it is told to stop, or runs out of memory.
#pragma once

#include <array>
#include <csignal>

#include "support/cleanup.hpp"

namespace streamproof::cli {

// From now on either of those cleans up, says so and ends the process: a signal by that same
// signal, so that a shell stops its loop. A closed pipe or a limit on file size makes the write
// fail instead of killing. A signal that the caller ignores, as nohup does, stays ignored.
void handle_sudden_ends();

// For a command that should stop cleanly and say what it has found. While one lives, a signal to
// stop only sets a flag.
class InterruptGuard {
 public:
  InterruptGuard();
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;
  ~InterruptGuard();

 private:
  std::array<struct sigaction, kStopSignals.size()> before_{};
};

bool interrupted();  // from any thread

}  // namespace streamproof::cli
