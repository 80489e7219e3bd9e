// Where a run writes until it has ended, so that it spoils neither the last recording nor another
// run's. It is a hidden folder inside the recording's own, and goes with this object.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/schedule/ids.hpp"
#include "support/descriptor.hpp"

namespace streamproof::recorder {

struct RankLog {
  RankId rank = 0;
  pid_t writer = 0;              // 0 if no recorder has run as this rank
  std::optional<int> exit_code;  // none for a rank that was killed
  std::string caveat;            // which forbids `safe`
};

enum class LogState : std::uint8_t { Missing, CutOff, Ended };

class Staging {
 public:
  explicit Staging(std::filesystem::path recording);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path messages() const { return path_ / ".messages"; }
  void clear_stores() const;

  std::uint64_t bytes() const;
  bool has_rank_files() const;  // which a command has written by itself
  bool would_replace_recording() const;

  // Makes the rank's file, with what only `record` knows. One that wrote nothing gets a file too,
  // so that what is left reads as a cut-off recording.
  std::vector<LogState> finish(const std::vector<RankLog>& logs, RankId ranks) const;
  void replace_recording() const;

 private:
  std::filesystem::path log_of(pid_t writer) const;

  std::filesystem::path recording_;
  std::filesystem::path path_;
  Descriptor in_use_;  // locked, which tells this folder from one that a killed run has left
};

}  // namespace streamproof::recorder
