// Runs a script once for each rank, with the Python recorder inside it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/schedule/ids.hpp"
#include "traces/recording/recording.hpp"

namespace streamproof::cli {

struct RecordingJob {
  std::string folder;
  std::vector<std::string> command;
  std::uint64_t ranks = 1;
  std::uint64_t at_once = 1;
  std::string torch_version;  // whose collectives are modelled; empty for the installed one
};

struct RankOutcome {
  RankId rank = 0;
  int exit_code = 0;  // 128 plus the signal, if one ended it
  int signal = 0;
  traces::RankState state = traces::RankState::Ended;

  bool succeeded() const { return exit_code == 0 && state == traces::RankState::Ended; }
};

// Replaces any recording in the folder. Once a rank has failed, or on Ctrl-C, no more are started.
// The outcomes are in the order of the ranks.
std::vector<RankOutcome> run_recording_job(const RecordingJob& job);

}  // namespace streamproof::cli
