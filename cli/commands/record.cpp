#include <cstdio>

#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/installation.hpp"
#include "cli/interrupt.hpp"
#include "recorder/job/descendants.hpp"
#include "recorder/job/job.hpp"
#include "support/text.hpp"

namespace streamproof::cli {
namespace {

void validate_recording_job(const recorder::Job& job) {
  if (job.folder.empty()) throw InputError({}, "say where the recording goes, with `-o DIR`");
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
}

// One line, which the script's own output writes over.
void show_recording_progress(RankId ranks, std::uint64_t bytes, std::string& shown) {
  const std::string line =
      ranks == 0 ? "starting"
                 : fmt::format("recording {}: {} KiB", counted(ranks, "rank"), bytes >> 10);
  if (line != std::exchange(shown, line)) print_note(fmt::format("\x1b[K{}\r", line));
}

ExitCode report_recording(const recorder::Job& job, const recorder::JobResult& result) {
  if (result.recorder == "virtual-gpu") print_note("recorder: the virtual GPU\n");
  if (result.recorder == "cpu") {
    print_note(fmt::format("recorder: cpu{}{}\n", result.ran_apart ? ", with the ranks apart" : "",
                           job.recorder == "auto" && job.torch_version.empty() && !result.ran_apart
                               ? "; with PyTorch's CUDA wheel the virtual GPU sees more"
                               : ""));
  }
  for (const InputError& error : result.errors) print_error(error);
  if (result.interrupted) {
    print_error(InputError({job.folder}, result.kept_old_recording
                                             ? "interrupted"
                                             : "interrupted: the recording is cut off"));
  }
  if (result.kept_old_recording) print_note("nothing was recorded, and the last recording stays\n");
  if (result.interrupted) return ExitCode::NoAnswer;
  if (!result.errors.empty()) return ExitCode::BadInput;
  if (!result.stopped.empty()) {
    print_note(fmt::format("the job hangs: the recording of {} ends in a wait\n",
                           describe_ranks(result.stopped)));
  }
  print_note(fmt::format("recorded {}; judge them with `streamproof check {}`\n",
                         counted(result.ranks, "rank"), report::printable(job.folder)));
  return ExitCode::Fine;
}

ExitCode run_record(recorder::Job job) {
  validate_recording_job(job);
  job.startup_folder = recorder_startup_folder();
  job.library = virtual_gpu_library();
  const InterruptGuard guard;
  if (const std::optional<int> code = recorder::fork_supervisor())
    return static_cast<ExitCode>(*code);

  std::string shown;
  job.is_interrupted = interrupted;
  job.on_progress = [&](RankId ranks, std::uint64_t bytes) {
    if (error_is_terminal()) show_recording_progress(ranks, bytes, shown);
  };
  const recorder::JobResult result = recorder::run_job(job);
  if (!shown.empty()) print_note("\x1b[K");
  return report_recording(job, result);
}

Action declare_record(Arguments& arguments) {
  auto job = std::make_shared<recorder::Job>();
  job->memory = recorder::machine_memory() / 4 * 3;
  const std::uint64_t most_ranks = Limits().ranks.value;
  arguments.add("-o,--output", job->folder, "The folder for the recording; replaces one in it");
  arguments.add("--ranks", job->ranks, "Start the command once for each of this many ranks", 1,
                most_ranks);
  arguments.add_choice("--recorder", job->recorder, {"auto", "virtual-gpu", "cpu"},
                       "auto takes the virtual GPU if the script's PyTorch is a CUDA build");
  arguments.add("--max-memory-bytes", job->memory, "Stop the job if its processes use more", 1);
  arguments.add("-j,--jobs", job->at_once,
                "With the cpu recorder, run only this many ranks at once", 1, most_ranks);
  arguments.add("--torch-version", job->torch_version,
                "Model the collectives of this PyTorch, such as 2.7, with the cpu recorder");
  arguments.add("COMMAND", job->command, "After `--`: python SCRIPT ARGS..., or its launcher");
  return [job] { return run_record(*job); };
}

const Registration record_command(
    {"record", "Record the schedule of real PyTorch code, with no GPU",
     "streamproof record -o run -- torchrun --nproc-per-node 4 train.py", declare_record});

}  // namespace
}  // namespace streamproof::cli
