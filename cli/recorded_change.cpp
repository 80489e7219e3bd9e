#include "cli/recorded_change.hpp"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <sstream>

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "api/gate/git.hpp"
#include "cli/base_tree.hpp"
#include "cli/console.hpp"
#include "cli/interrupt.hpp"
#include "cli/jobs.hpp"
#include "recorder/job/descendants.hpp"
#include "support/descriptor.hpp"
#include "support/text.hpp"

namespace streamproof::cli {
namespace {

namespace fs = std::filesystem;

// Standard output is the report's, so what the job prints goes to standard error.
recorder::JobResult record_to_standard_error(const recorder::Job& job) {
  struct Redirection {
    Descriptor report{fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)};
    Redirection() { dup2(STDERR_FILENO, STDOUT_FILENO); }
    ~Redirection() { dup2(report.get(), STDOUT_FILENO); }
  };
  const Redirection redirection;
  const InterruptGuard guard;
  recorder::JobResult result = record_job(job);
  recorder::end_descendants();  // the next job must not meet them
  result.interrupted = result.interrupted || interrupted();
  return result;
}

// The first script of the work tree that it names, also in a line for a shell; or else all of it.
std::string name_of_command(const std::vector<std::string>& command, const BaseTree& base) {
  const std::string line = join(command, " ");
  std::vector<std::string> words = command;
  std::istringstream pieces(line);
  words.insert(words.end(), std::istream_iterator<std::string>(pieces), {});
  const auto script = std::ranges::find_if(words, [&](const std::string& word) {
    std::error_code unreadable;
    return (word.ends_with(".py") || word.ends_with(".sh")) &&
           fs::is_regular_file(word, unreadable) && base.is_in_work_tree(word);
  });
  return script == words.end() ? line : *script;
}

InputError job_failure(const std::string& name, const recorder::JobResult& result,
                       const std::string& help) {
  const InputError& first = result.errors.front();
  return {{name}, first.what(), first.help().empty() ? help : first.help()};
}

Input load_recording(const std::string& folder, const std::string& name,
                     const api::Options& options) {
  Input input = api::load({folder}, options).front();
  input.heading.input = name;
  return input;
}

}  // namespace

bool is_command(const std::vector<std::string>& words, const std::string& ref) {
  // A folder of specs may be called `test`, and stay an input after the change has deleted it.
  const auto is_input = [&](const std::string& word) {
    std::error_code unreadable;
    if (fs::exists(word, unreadable))
      return fs::is_directory(word) || !api::stored_kind(word).empty();
    return !word.empty() && !unreadable && !api::GitPath(ref, word).files().empty();
  };
  return recorder::is_program(words.front()) && !std::ranges::all_of(words, is_input);
}

std::optional<RecordedChange> record_change(const std::string& ref, recorder::Job job,
                                            const api::Options& options) {
  const BaseTree base(ref);
  const std::string name = name_of_command(job.command, base);
  const std::string old_name = ref + ":" + name;
  const fs::path folder = fs::absolute(job.folder.empty() ? base.scratch() : fs::path(job.folder));
  setenv("PYTHONDONTWRITEBYTECODE", "1", 1);  // no __pycache__ in the work tree

  print_note(fmt::format("recording {}\n", report::printable(name)));
  job.folder = folder / "after";
  const recorder::JobResult after = record_to_standard_error(job);
  if (after.interrupted) return std::nullopt;
  if (!after.errors.empty()) throw job_failure(name, after, "");
  print_recorder(job, after);
  RecordedChange change{std::nullopt, load_recording(job.folder, name, options)};
  if (base.lacks(name)) {
    print_note(fmt::format("note: `{}` has no {}, so it has to be safe\n", report::printable(ref),
                           report::printable(name)));
    return change;
  }

  print_note(fmt::format("recording {}\n", report::printable(old_name)));
  job.folder = folder / "before";
  job.command = base.enter(job.command);
  recorder::JobResult before;
  try {
    before = record_to_standard_error(job);
  } catch (const InputError& error) {
    before.errors.push_back(error);
  }
  base.leave();
  if (before.interrupted) return std::nullopt;
  if (!before.errors.empty()) {
    throw job_failure(old_name, before,
                      "the command has to run at the base too, which has its own tracked files and "
                      "the ignored ones of the work tree");
  }
  change.before = load_recording(job.folder, old_name, options);
  return change;
}

}  // namespace streamproof::cli
