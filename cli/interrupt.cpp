#include "cli/interrupt.hpp"

#include <atomic>
#include <new>
#include <string_view>

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/command.hpp"

namespace streamproof::cli {
namespace {

std::atomic<bool> interrupt_seen{false};
static_assert(std::atomic<bool>::is_always_lock_free, "a signal handler sets it");

pid_t first_process = 0;  // replay's children are forks, and inherit the handlers

// A standard error that nobody reads must not keep the process alive.
void say_last_words(std::string_view words) {
  pollfd error{STDERR_FILENO, POLLOUT, 0};
  if (poll(&error, 1, 200) != 1) return;
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, words.data(), words.size());
}

void stop_on_signal(int number) {
  if (getpid() == first_process) {
    // The main thread writes the files, and may be holding signals until one is whole.
    if (syscall(SYS_gettid) != first_process) {
      syscall(SYS_tgkill, first_process, first_process, number);
      return;
    }
    cleanup_list->clean_up();
    say_last_words("streamproof: error: interrupted\n");
  }
  std::signal(number, SIG_DFL);
  std::raise(number);
  sigset_t this_one;  // and no other that is waiting, which would say it all again
  sigemptyset(&this_one);
  sigaddset(&this_one, number);
  pthread_sigmask(SIG_UNBLOCK, &this_one, nullptr);
  _exit(128 + number);  // the first process of a container cannot signal itself to death
}

// An exception would not do: simdjson turns it into a parse error, and a thread into an abort.
void stop_for_lack_of_memory() {
  if (getpid() != first_process) throw std::bad_alloc();
  static std::atomic_flag stopping;
  while (stopping.test_and_set()) pause();
  cleanup_list->clean_up();
  say_last_words(
      "streamproof: error: out of memory\n"
      "  help: give it more, or try fewer ranks or steps\n");
  _exit(static_cast<int>(ExitCode::NoAnswer));
}

void note_interrupt(int /*signal*/) {
  interrupt_seen.store(true);
}

// Unlike SIG_IGN, a handler is not handed down to the programs that this one starts.
void let_the_write_fail(int /*signal*/) {}

// The handler stays for later signals too: `timeout` sends each of its own twice.
struct sigaction catch_signal(int number, void (*handler)(int)) {
  struct sigaction before {};
  sigaction(number, nullptr, &before);
  if (before.sa_handler == SIG_IGN) return before;
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigfillset(&action.sa_mask);
  sigaction(number, &action, nullptr);
  return before;
}

}  // namespace

void handle_sudden_ends() {
  static CleanupList list;
  cleanup_list = &list;
  first_process = getpid();
  for (const int number : kStopSignals) catch_signal(number, stop_on_signal);
  for (const int number : {SIGPIPE, SIGXFSZ}) catch_signal(number, let_the_write_fail);
  std::signal(SIGCHLD, SIG_DFL);  // were it ignored, the exit codes of children would be lost
  std::set_new_handler(stop_for_lack_of_memory);
}

InterruptGuard::InterruptGuard() {
  for (std::size_t i = 0; i < before_.size(); ++i) {
    before_[i] = catch_signal(kStopSignals[i], note_interrupt);
  }
}

InterruptGuard::~InterruptGuard() {
  for (std::size_t i = 0; i < before_.size(); ++i) sigaction(kStopSignals[i], &before_[i], nullptr);
}

bool interrupted() {
  return interrupt_seen.load();
}

}  // namespace streamproof::cli
