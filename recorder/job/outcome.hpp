// Which process was which rank of a job, and how each ended.
#pragma once

#include <map>

#include "recorder/job/coordinator.hpp"
#include "recorder/job/job.hpp"
#include "recorder/job/staging.hpp"
#include "support/subprocess.hpp"

namespace streamproof::recorder {

struct EndedJob {
  RankId started = 1;                           // how many times the command was to run
  std::map<RankId, SubprocessResult> commands;  // those that ended by themselves
  std::vector<Process> processes;
  bool was_cut_short = false;  // by `record`, and not for a hang
};

// Makes the files of the ranks, and puts them in place unless the run failed to start.
void finish_recording(const Job& job, const EndedJob& ended, const Staging& staging,
                      JobResult& result);

}  // namespace streamproof::recorder
