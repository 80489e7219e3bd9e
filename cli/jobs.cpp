#include "cli/jobs.hpp"

#include <cstdio>
#include <utility>

#include <fmt/core.h>

#include "cli/console.hpp"
#include "cli/installation.hpp"
#include "cli/interrupt.hpp"
#include "recorder/job/descendants.hpp"
#include "support/limits.hpp"
#include "support/text.hpp"
#include "traces/recording/recording.hpp"

namespace streamproof::cli {
namespace {

// One line, which the script's own output writes over.
void show_recording_progress(RankId ranks, std::uint64_t bytes, std::string& shown) {
  const std::string line =
      ranks == 0 ? "starting"
                 : fmt::format("recording {}: {} KiB", counted(ranks, "rank"), bytes >> 10);
  if (line != std::exchange(shown, line)) print_note(fmt::format("\x1b[K{}\r", line));
}

recorder::JobResult run_with_progress(recorder::Job job) {
  std::string shown;
  job.is_interrupted = interrupted;
  job.on_progress = [&](RankId ranks, std::uint64_t bytes) {
    if (error_is_terminal()) show_recording_progress(ranks, bytes, shown);
  };
  recorder::JobResult result = recorder::run_job(job);
  if (!shown.empty()) print_note("\x1b[K");
  return result;
}

}  // namespace

void declare_job(Arguments& arguments, recorder::Job& job) {
  job.memory = recorder::machine_memory() / 4 * 3;
  const std::uint64_t most_ranks = Limits().ranks.value;
  arguments.add("--ranks", job.ranks, "Start the command once for each of this many ranks", 1,
                most_ranks);
  arguments.add("--gpus", job.gpus, "How many GPUs a process counts, for one that uses several", 1,
                16);
  arguments.add("--only-ranks", job.only_ranks,
                "Record only these of the ranks, such as 0-1,512, at the true world size");
  arguments.add("--large-bytes", job.large_bytes,
                "The virtual GPU does not compute tensors of this size or more", 1);
  arguments.add_choice("--recorder", job.recorder, {"auto", "virtual-gpu", "cpu"},
                       "auto takes the virtual GPU if the script's PyTorch is a CUDA build");
  arguments.add("-j,--jobs", job.at_once, "With the cpu recorder, run only this many ranks at once",
                1, most_ranks);
  arguments.add("--once", job.once, "Do not run a job that asks `query()` a second time");
  arguments.add("--torch-version", job.torch_version,
                "Model the collectives of this PyTorch, such as 2.7, with the cpu recorder");
}

void prepare_job(recorder::Job& job) {
  unsigned major = 0;
  unsigned minor = 0;
  const std::string& version = job.torch_version;
  if (!version.empty() && (version.find_first_not_of("0123456789.") != std::string::npos ||
                           std::sscanf(version.c_str(), "%4u.%4u", &major, &minor) != 2)) {
    throw InputError({}, fmt::format("`{}` is no PyTorch version, such as 2.7", version));
  }
  if (!version.empty() && job.recorder == "virtual-gpu") {
    throw InputError({}, "the virtual GPU runs the installed PyTorch, and cannot model another",
                     "leave out `--torch-version` or `--recorder`");
  }
  job.startup_folder = recorder_startup_folder();
  job.library = virtual_gpu_library();
}

recorder::JobResult record_job(recorder::Job job) {
  recorder::JobResult result = run_with_progress(job);
  if (!result.needs_second_run || result.interrupted || !result.errors.empty()) return result;
  print_note(
      "note: the script asks `query()`, so the job now runs again with the answer True, and writes "
      "its own files again; `--once` declines that\n");
  job.folder = std::filesystem::path(job.folder) / traces::kQueryTrueFolder;
  job.is_second_run = true;
  const recorder::JobResult second = run_with_progress(job);
  result.interrupted = second.interrupted;
  if (!second.errors.empty()) {
    print_note(fmt::format("note: the second run failed, so the verdict cannot be `safe`: {}\n",
                           report::printable(second.errors.front().what())));
  }
  return result;
}

void print_recorder(const recorder::Job& job, const recorder::JobResult& result) {
  if (result.recorder == "virtual-gpu") print_note("recorder: the virtual GPU\n");
  if (result.recorder == "cpu") {
    print_note(fmt::format("recorder: cpu{}{}\n", result.ran_apart ? ", with the ranks apart" : "",
                           job.recorder == "auto" && job.torch_version.empty() && !result.ran_apart
                               ? "; with PyTorch's CUDA wheel the virtual GPU sees more"
                               : ""));
  }
}

}  // namespace streamproof::cli
