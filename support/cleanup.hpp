// Child processes and temporary folders, kept where a signal handler can get rid of them.
#pragma once

#include <array>
#include <atomic>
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

  const sigset_t& mask_before() const { return before_; }

 private:
  sigset_t before_{};
};

// What must go if the process ends without unwinding.
struct CleanupList {
  std::array<std::atomic<pid_t>, 1024> children{};
  std::atomic<const char*> folder{};

  void clean_up();  // async-signal-safe, and allocates nothing
};

// A program that handles signals sets this, and then starts children from one thread only. In any
// other it stays null, and nothing is noted.
inline CleanupList* cleanup_list = nullptr;

// Hold the signals from before the child starts until it is noted. False if there are too many.
bool note_child(pid_t child);
int end_child(pid_t child);  // kills it unless it has ended, and gives its status from waitpid

// Removed with all that is in it.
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

}  // namespace streamproof
