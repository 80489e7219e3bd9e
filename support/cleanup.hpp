// Child processes and temporary folders, kept where a signal handler can get rid of them.
#pragma once

#include <array>
#include <csignal>
#include <filesystem>

#include <sys/types.h>

namespace streamproof {

inline constexpr std::array kStopSignals{SIGINT, SIGTERM, SIGHUP, SIGQUIT};

// While one lives, those signals wait, and so never see a step half done.
class StopSignalsHeld {
 public:
  StopSignalsHeld();
  StopSignalsHeld(const StopSignalsHeld&) = delete;
  StopSignalsHeld& operator=(const StopSignalsHeld&) = delete;
  ~StopSignalsHeld();

 private:
  sigset_t before_{};
};

// Hold the signals from before the child starts until it is noted. False if there are too many.
bool note_child(pid_t child);
int end_child(pid_t child);  // kills it unless it has ended, and gives its status from waitpid

// Removed with all that is in it. There can be one at a time.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// For a process that is about to end without unwinding. Async-signal-safe, and allocates nothing.
void clean_up_now();

}  // namespace streamproof
