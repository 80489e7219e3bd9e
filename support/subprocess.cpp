#include "support/subprocess.hpp"

#include <array>
#include <cerrno>
#include <cstring>

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include "support/cleanup.hpp"
#include "support/error.hpp"

namespace streamproof {
namespace {

std::vector<std::string> environment_for(const SubprocessOptions& options) {
  std::vector<std::string> all;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string name(*variable, std::strcspn(*variable, "="));
    if (!options.environment.contains(name)) all.emplace_back(*variable);
  }
  for (const auto& [name, value] : options.environment) {
    if (value) all.push_back(name + '=' + *value);
  }
  return all;
}

std::vector<char*> c_strings(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1, nullptr);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

// Leaves the process unreaped, so that its number still names its group.
bool await_exit(pid_t process, int flags) {
  siginfo_t ending{};
  while (waitid(P_PID, process, &ending, WEXITED | WNOWAIT | flags) < 0) {
    if (errno != EINTR) return true;
  }
  return ending.si_pid != 0;
}

}  // namespace

Subprocess::Subprocess(std::vector<std::string> command, const SubprocessOptions& options)
    : own_group_(options.own_group) {
  const auto refuse = [&](int error) {
    throw InputError({}, fmt::format("cannot run `{}`: {}", command[0], std::strerror(error)));
  };
  const auto open_pipe = [&](Descriptor& reader) {
    std::array<int, 2> ends{-1, -1};
    if (options.capture && pipe2(ends.data(), O_CLOEXEC) != 0) refuse(errno);
    reader = Descriptor(ends[0]);
    return Descriptor(ends[1]);
  };
  const Descriptor out = open_pipe(out_);
  const Descriptor err = open_pipe(err_);
  std::vector<std::string> environment = environment_for(options);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (options.capture) {
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, out.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, err.get(), STDERR_FILENO);
  }
  if (!options.folder.empty()) {
    posix_spawn_file_actions_addchdir_np(&actions, options.folder.c_str());
  }
  const StopSignalsHeld held;
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &held.mask_before());
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGMASK | (own_group_ ? POSIX_SPAWN_SETPGROUP : 0));
  const int error = posix_spawnp(&pid_, command[0].c_str(), &actions, &attributes,
                                 c_strings(command).data(), c_strings(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) refuse(error);
  note_child(pid_);
}

Subprocess::~Subprocess() {
  if (pid_ != 0) end();
}

void Subprocess::send_signal(int number) const {
  if (pid_ != 0) kill(own_group_ ? -pid_ : pid_, number);
}

bool Subprocess::has_ended() const {
  return pid_ == 0 || await_exit(pid_, WNOHANG);
}

SubprocessResult Subprocess::wait() {
  if (pid_ == 0) throw std::logic_error("a process was waited for twice");
  SubprocessResult result;
  read_output(result);
  await_exit(pid_, 0);
  const int status = end();
  result.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  result.exit_code = result.signal != 0 ? 128 + result.signal : WEXITSTATUS(status);
  return result;
}

// Both at once, or the child could block on the one that is not being read.
void Subprocess::read_output(SubprocessResult& result) const {
  std::array<pollfd, 2> open{{{out_.get(), POLLIN, 0}, {err_.get(), POLLIN, 0}}};
  std::array<char, 65536> chunk{};
  while (open[0].fd >= 0 || open[1].fd >= 0) {
    if (poll(open.data(), open.size(), -1) < 0) continue;
    for (pollfd& source : open) {
      if (source.revents == 0) continue;
      const ssize_t got = read(source.fd, chunk.data(), chunk.size());
      if (got > 0) (&source == open.data() ? result.out : result.err).append(chunk.data(), got);
      if (got == 0 || (got < 0 && errno != EINTR)) source.fd = -1;
    }
  }
}

int Subprocess::end() {
  send_signal(SIGKILL);
  return end_child(std::exchange(pid_, 0));
}

}  // namespace streamproof
