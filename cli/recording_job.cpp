#include "cli/recording_job.hpp"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <map>
#include <sstream>
#include <thread>

#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/descendants.hpp"
#include "cli/installation.hpp"
#include "cli/interrupt.hpp"
#include "support/files.hpp"

namespace streamproof::cli {
namespace {

namespace fs = std::filesystem;

void require_program(const std::string& program) {
  const auto runs = [](const fs::path& path) {
    std::error_code error;
    return fs::is_regular_file(path, error) && access(path.c_str(), X_OK) == 0;
  };
  const char* search = std::getenv("PATH");
  std::istringstream folders(search == nullptr ? "/bin:/usr/bin" : search);
  if (program.find('/') != std::string::npos) {
    if (runs(program)) return;
  } else {
    for (std::string folder; std::getline(folders, folder, ':');) {
      if (runs(fs::path(folder) / program)) return;
    }
  }
  throw InputError({}, fmt::format("cannot run `{}`: there is no such program", program),
                   "after `--`, give a Python that has PyTorch, and then the script");
}

void set_variable(const char* name, const std::string& value) {
  setenv(name, value.c_str(), 1);
}

void prepare_environment(const RecordingJob& job, const fs::path& startup) {
  const char* own = std::getenv("PYTHONPATH");
  set_variable("PYTHONPATH",
               own == nullptr || *own == '\0' ? startup.string() : startup.string() + ":" + own);
  set_variable("STREAMPROOF_RECORDING", fs::absolute(job.folder).string());
  set_variable("STREAMPROOF_TORCH_VERSION", job.torch_version);
  set_variable("WORLD_SIZE", std::to_string(job.ranks));
  set_variable("CUDA_VISIBLE_DEVICES", "");
  // As torchrun does; and with one order for sets, a script makes the same calls every time.
  setenv("OMP_NUM_THREADS", "1", 0);
  setenv("PYTHONHASHSEED", "0", 0);
}

class RankProcesses {
 public:
  explicit RankProcesses(const RecordingJob& job)
      : job_(job), messages_(fs::path(job.folder) / ".messages") {
    std::error_code error;
    fs::remove_all(messages_, error);
    fs::create_directory(messages_, error);
    if (error) throw InputError({job.folder}, "cannot write there: " + error.message());
  }
  RankProcesses(const RankProcesses&) = delete;
  RankProcesses& operator=(const RankProcesses&) = delete;

  ~RankProcesses() {
    for (const auto& [process, rank] : running_) kill(process, SIGKILL);
    for (const auto& [process, rank] : running_) waitpid(process, nullptr, 0);
    // A script that ended well may have meant to leave a server running.
    if (interrupted() || any_failed_ || !running_.empty()) descendants_.end_all();
    std::error_code error;
    fs::remove_all(messages_, error);
  }

  std::size_t running() const { return running_.size(); }

  void start(RankId rank) {
    write_file(running_marker(rank), "");  // a later rank may wait for this one's messages
    set_variable("RANK", std::to_string(rank));
    std::vector<char*> words;
    for (const std::string& word : job_.command) words.push_back(const_cast<char*>(word.c_str()));
    words.push_back(nullptr);
    pid_t process = 0;
    const int error = posix_spawnp(&process, words[0], nullptr, nullptr, words.data(), environ);
    if (error != 0) {
      throw InputError({}, fmt::format("cannot run `{}`: {}", words[0], std::strerror(error)));
    }
    running_.emplace(process, rank);
  }

  std::optional<RankOutcome> take_finished() {
    int status = 0;
    const auto found = running_.find(waitpid(-1, &status, WNOHANG));
    if (found == running_.end()) return std::nullopt;
    RankOutcome outcome{found->second};
    running_.erase(found);
    std::error_code error;
    fs::remove(running_marker(outcome.rank), error);
    outcome.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    outcome.exit_code = outcome.signal != 0 ? 128 + outcome.signal : WEXITSTATUS(status);
    any_failed_ = any_failed_ || outcome.exit_code != 0;
    outcome.state = traces::append_exit(job_.folder, outcome.rank, job_.ranks, outcome.exit_code);
    return outcome;
  }

 private:
  fs::path running_marker(RankId rank) const { return messages_ / fmt::format("running-{}", rank); }

  const RecordingJob& job_;
  fs::path messages_;
  std::map<pid_t, RankId> running_;
  Descendants descendants_;
  bool any_failed_ = false;
};

}  // namespace

std::vector<RankOutcome> run_recording_job(const RecordingJob& job) {
  require_program(job.command.front());
  prepare_environment(job, recorder_startup_folder());
  std::error_code error;
  fs::create_directories(job.folder, error);
  if (error) throw InputError({job.folder}, "cannot make this folder: " + error.message());
  traces::remove_recording(job.folder);

  const InterruptGuard guard;
  RankProcesses processes(job);
  std::vector<RankOutcome> outcomes;
  RankId next = 0;
  bool failed = false;
  while (!interrupted()) {
    for (; !failed && next < job.ranks && processes.running() < job.at_once; ++next) {
      processes.start(next);
    }
    if (processes.running() == 0) break;
    if (const std::optional<RankOutcome> outcome = processes.take_finished()) {
      outcomes.push_back(*outcome);
      failed = failed || !outcome->succeeded();
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
  std::sort(outcomes.begin(), outcomes.end(),
            [](const RankOutcome& a, const RankOutcome& b) { return a.rank < b.rank; });
  return outcomes;
}

}  // namespace streamproof::cli
