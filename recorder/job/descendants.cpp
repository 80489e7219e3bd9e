#include "recorder/job/descendants.hpp"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/cleanup.hpp"
#include "support/error.hpp"

namespace streamproof::recorder {
namespace {

pid_t first_parent = 0;

std::string proc_file(pid_t process, std::string_view name) {
  std::ostringstream text;
  text << std::ifstream(fmt::format("/proc/{}/{}", process, name)).rdbuf();
  return std::move(text).str();
}

// The sum of a field such as `RssAnon:`, which the kernel gives in KiB.
std::uint64_t total_bytes(const Descendants& processes, const char* file, std::string_view field) {
  std::uint64_t total = 0;
  for (const auto& [process, parent] : processes) {
    const std::string text = proc_file(process, file);
    const std::size_t at = text.find(field);
    if (at != text.npos) total += std::strtoull(&text[at + field.size()], nullptr, 10) << 10;
  }
  return total;
}

}  // namespace

std::optional<int> fork_supervisor() {
  sigset_t awaited;
  sigemptyset(&awaited);
  for (const int number : kStopSignals) sigaddset(&awaited, number);
  sigaddset(&awaited, SIGCHLD);
  sigset_t before;
  sigprocmask(SIG_BLOCK, &awaited, &before);
  signal(SIGCHLD, SIG_DFL);
  first_parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw InputError({}, fmt::format("cannot start: {}", std::strerror(errno)));
  if (child == 0) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigprocmask(SIG_SETMASK, &before, nullptr);
    return std::nullopt;
  }
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    const int number = sigwaitinfo(&awaited, nullptr);
    if (number > 0 && number != SIGCHLD) kill(child, number);
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

bool supervisor_is_orphaned() {
  return getppid() != first_parent;
}

Descendants find_descendants() {
  std::multimap<pid_t, pid_t> children;
  std::error_code error;
  for (std::filesystem::directory_iterator at("/proc", error), end; !error && at != end;
       at.increment(error)) {
    const pid_t process = std::atoi(at->path().filename().c_str());
    if (process <= 0) continue;
    const std::string line = proc_file(process, "stat");  // pid (name) state parent ...
    std::istringstream fields(line.substr(line.rfind(')') + 1));
    char state = 0;
    pid_t parent = 0;
    if (fields >> state >> parent && state != 'Z') children.emplace(parent, process);
  }
  Descendants found;
  for (std::vector<pid_t> open{getpid()}; !open.empty();) {
    const pid_t parent = open.back();
    open.pop_back();
    for (auto [child, last] = children.equal_range(parent); child != last; ++child) {
      if (found.emplace(child->second, parent).second) open.push_back(child->second);
    }
  }
  return found;
}

// The first sum is quick, and counts the pages that a forked child shares with its parent twice.
bool uses_more_memory(const Descendants& processes, std::uint64_t bytes) {
  return total_bytes(processes, "status", "VmRSS:") > bytes &&
         total_bytes(processes, "smaps_rollup", "Pss:") > bytes;
}

bool is_only_an_aid(pid_t process) {
  return proc_file(process, "comm").starts_with("streamproof-aid") ||
         proc_file(process, "cmdline").find("multiprocessing.resource_tracker") !=
             std::string::npos;
}

void end_descendants() {
  // One that sudo started cannot be killed.
  for (bool killed = true; killed;) {
    killed = false;
    for (const auto& [process, parent] : find_descendants()) killed |= kill(process, SIGKILL) == 0;
    if (killed) usleep(1000);
  }
}

std::uint64_t machine_memory() {
  std::uint64_t bytes = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * getpagesize();
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (std::uint64_t limit = 0; std::ifstream(path) >> limit) bytes = std::min(bytes, limit);
  }
  return bytes;
}

}  // namespace streamproof::recorder
