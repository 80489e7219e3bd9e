#include <algorithm>
#include <cstdio>
#include <cstring>
#include <thread>

#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/recording_job.hpp"
#include "support/text.hpp"

namespace streamproof::cli {
namespace {

constexpr std::uint64_t kMostRanksAtOnce = 8;  // each holds a whole model

void validate_recording_job(const RecordingJob& job) {
  if (job.folder.empty()) throw InputError({}, "say where the recording goes, with `-o DIR`");
  unsigned major = 0;
  unsigned minor = 0;
  const std::string& version = job.torch_version;
  if (!version.empty() && (version.find_first_not_of("0123456789.") != std::string::npos ||
                           std::sscanf(version.c_str(), "%4u.%4u", &major, &minor) != 2)) {
    throw InputError({}, fmt::format("`{}` is no PyTorch version, such as 2.7", version));
  }
  const std::string program = std::filesystem::path(job.command.front()).filename().string();
  const bool has_launcher_module =
      std::any_of(job.command.begin(), job.command.end(), [](const std::string& word) {
        return word == "torch.distributed.run" || word == "torch.distributed.launch";
      });
  for (const char* launcher : {"torchrun", "deepspeed", "accelerate", "colossalai", "mpirun"}) {
    if (program != launcher && !has_launcher_module) continue;
    throw InputError({}, "`record` starts the ranks itself, and takes no launcher",
                     "write `--ranks N -- python SCRIPT ARGS...`");
  }
}

std::string describe_rank_failure(const RankOutcome& outcome) {
  if (outcome.signal != 0) {
    return fmt::format("died of signal {} ({})", outcome.signal, strsignal(outcome.signal));
  }
  if (outcome.exit_code != 0) return fmt::format("failed with exit code {}", outcome.exit_code);
  if (outcome.state == traces::RankState::CutOff) {
    return "ended before its recording was written out, as after os._exit or on a full disk";
  }
  return "recorded nothing: it never imported torch, or Python ignored PYTHONPATH (-E, -I, -S)";
}

ExitCode run_record(const RecordingJob& job) {
  validate_recording_job(job);
  const std::vector<RankOutcome> outcomes = run_recording_job(job);
  bool failed = false;
  for (const RankOutcome& outcome : outcomes) {
    if (outcome.succeeded()) continue;
    failed = true;
    print_error(InputError(
        {job.folder}, fmt::format("rank {} {}", outcome.rank, describe_rank_failure(outcome))));
  }
  if (failed) return ExitCode::BadInput;
  if (outcomes.size() < job.ranks) {
    print_error(InputError({job.folder}, "interrupted: the recording is cut off"));
    return ExitCode::NoAnswer;
  }
  print_note(fmt::format("recorded {}; judge them with `streamproof check {}`\n",
                         counted(job.ranks, "rank"), report::printable(job.folder)));
  return ExitCode::Fine;
}

Action declare_record(Arguments& arguments) {
  auto job = std::make_shared<RecordingJob>();
  job->at_once =
      std::clamp<std::uint64_t>(std::thread::hardware_concurrency(), 1, kMostRanksAtOnce);
  const std::uint64_t most_ranks = Limits().ranks.value;
  arguments.add("-o,--output", job->folder, "The folder for the recording; replaces one in it");
  arguments.add("--ranks", job->ranks, "How many ranks the job has", 1, most_ranks);
  arguments.add("-j,--jobs", job->at_once, "How many ranks run at once", 1, most_ranks);
  arguments.add("--torch-version", job->torch_version,
                "Model the collectives of this PyTorch, such as 2.7, and not the installed one's");
  arguments.add("COMMAND", job->command, "After `--`: python SCRIPT ARGS...");
  return [job] { return run_record(*job); };
}

const Registration record_command({"record",
                                   "Record the schedule of real PyTorch code, with no GPU",
                                   "streamproof record -o run --ranks 4 -- python train.py",
                                   declare_record});

}  // namespace
}  // namespace streamproof::cli
