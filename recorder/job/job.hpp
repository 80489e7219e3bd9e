// Runs a command with the Python recorder inside each of its ranks.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/schedule/ids.hpp"
#include "support/error.hpp"

namespace streamproof::recorder {

struct Job {
  std::string folder;
  std::vector<std::string> command;
  std::uint64_t ranks = 0;     // 0 leaves it to the command
  std::uint64_t gpus = 0;      // that each process counts; 0 for one a rank
  std::uint64_t at_once = 0;   // 0 for all together, if they fit
  std::uint64_t memory = 0;    // for all of its processes, in bytes
  std::string recorder;        // auto, virtual-gpu or cpu
  std::string torch_version;   // whose collectives are modelled; empty for the installed one
  bool once = false;           // also if it asks `query()`
  bool is_second_run = false;  // in which `query()` says True
  std::string only_ranks;      // such as `0-3,512`; empty for all, if they fit

  std::uint64_t large_bytes = 1U << 20;  // tensors of this size are not computed
  std::filesystem::path startup_folder;  // its sitecustomize.py starts the recorder
  std::filesystem::path library;         // the virtual GPU

  std::function<bool()> is_interrupted;
  std::function<void(RankId ranks, std::uint64_t bytes)> on_progress;
};

struct JobResult {
  RankId ranks = 0;
  std::string recorder;  // which the ranks have used, if any has said
  bool ran_apart = false;
  std::vector<RankId> chosen;   // the ranks that were recorded, unless all were
  std::vector<RankId> stopped;  // in waits that would never return
  std::vector<InputError> errors;
  bool interrupted = false;
  bool needs_second_run = false;    // since a `query()` said False
  bool kept_old_recording = false;  // since the run recorded nothing
};

bool is_program(const std::string& program);  // by its path, or on the PATH

// Call it in the child of fork_supervisor. Replaces any recording in the folder.
JobResult run_job(const Job& job);

}  // namespace streamproof::recorder
