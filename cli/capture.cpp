#include "cli/capture.hpp"

#include <array>
#include <cerrno>
#include <cstring>

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/cleanup.hpp"
#include "support/descriptor.hpp"
#include "support/error.hpp"

namespace streamproof::cli {
namespace {

[[noreturn]] void refuse_to_start(const std::string& program, int error) {
  throw InputError({}, fmt::format("cannot run {}: {}", program, std::strerror(error)));
}

struct CapturePipe {
  explicit CapturePipe(const std::string& program) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) refuse_to_start(program, errno);
    reader = Descriptor(ends[0]);
    writer = Descriptor(ends[1]);
  }

  Descriptor reader;
  Descriptor writer;
};

// Both at once, or the child could block on the one that is not being read.
void drain(const CapturePipe& out, const CapturePipe& err, Captured& result) {
  std::array<pollfd, 2> open{{{out.reader.get(), POLLIN, 0}, {err.reader.get(), POLLIN, 0}}};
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

// The child gets the signal mask of before it was held.
int start_noted(pid_t& child, const posix_spawn_file_actions_t& actions, char** arguments,
                char** environment) {
  sigset_t usual;
  pthread_sigmask(SIG_SETMASK, nullptr, &usual);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &usual);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  const StopSignalsHeld held;
  const int error =
      posix_spawnp(&child, arguments[0], &actions, &attributes, arguments, environment);
  posix_spawnattr_destroy(&attributes);
  if (error == 0) note_child(child);
  return error;
}

}  // namespace

Captured capture(std::vector<std::string> words, std::string_view hidden) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  std::vector<char*> environment;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view setting = *variable;
    const std::string_view name = setting.substr(0, setting.find('='));
    if (name != hidden && name != "LC_ALL") environment.push_back(*variable);
  }
  std::string plain_locale = "LC_ALL=C";  // what it says may become part of a message
  environment.push_back(plain_locale.data());
  environment.push_back(nullptr);

  CapturePipe out(words.front());
  CapturePipe err(words.front());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, out.writer.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err.writer.get(), STDERR_FILENO);
  pid_t child = 0;
  const int error = start_noted(child, actions, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) refuse_to_start(words.front(), error);
  out.writer = Descriptor();
  err.writer = Descriptor();

  Captured result;
  drain(out, err, result);
  siginfo_t ending{};
  while (waitid(P_PID, child, &ending, WEXITED | WNOWAIT) < 0 && errno == EINTR) {
  }
  const int status = end_child(child);
  result.succeeded = WIFEXITED(status) && WEXITSTATUS(status) == 0;
  return result;
}

}  // namespace streamproof::cli
