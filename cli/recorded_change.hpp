// Records one command in the work tree and at a commit, for `gate --base REF -- COMMAND...`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/streamproof.hpp"
#include "recorder/job/job.hpp"

namespace streamproof::cli {

// Whether these words, which stand after `--`, are a command and not inputs.
bool is_command(const std::vector<std::string>& words, const std::string& ref);

struct RecordedChange {
  std::optional<Input> before;  // none for a new script
  Input after;
};

// Call it in the child of fork_supervisor. Gives nothing if it is interrupted. If the job has a
// folder, the recordings are kept in it.
std::optional<RecordedChange> record_change(const std::string& ref, recorder::Job job,
                                            const api::Options& options);

}  // namespace streamproof::cli
