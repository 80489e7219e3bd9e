#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/interrupt.hpp"
#include "cli/jobs.hpp"
#include "recorder/job/descendants.hpp"
#include "support/text.hpp"

namespace streamproof::cli {
namespace {

ExitCode report_recording(const recorder::Job& job, const recorder::JobResult& result) {
  print_recorder(job, result);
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
  const std::string recorded =
      result.chosen.empty() ? counted(result.ranks, "rank")
                            : fmt::format("{} of {}", describe_ranks(result.chosen), result.ranks);
  print_note(fmt::format("recorded {}; judge them with `streamproof check {}`\n", recorded,
                         report::printable(job.folder)));
  return ExitCode::Fine;
}

ExitCode run_record(recorder::Job job) {
  if (job.folder.empty()) throw InputError({}, "say where the recording goes, with `-o DIR`");
  prepare_job(job);
  const InterruptGuard guard;
  if (const std::optional<int> code = recorder::fork_supervisor())
    return static_cast<ExitCode>(*code);
  return report_recording(job, record_job(job));
}

Action declare_record(Arguments& arguments) {
  auto job = std::make_shared<recorder::Job>();
  arguments.add("-o,--output", job->folder, "The folder for the recording; replaces one in it");
  declare_job(arguments, *job);
  arguments.add("--max-memory-bytes", job->memory, "Stop the job if its processes use more", 1);
  arguments.add("COMMAND", job->command, "After `--`: python SCRIPT ARGS..., or its launcher");
  return [job] { return run_record(*job); };
}

const Registration record_command(
    {"record", "Record the schedule of real PyTorch code, with no GPU",
     "streamproof record -o run -- torchrun --nproc-per-node 4 train.py", declare_record});

}  // namespace
}  // namespace streamproof::cli
