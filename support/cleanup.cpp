#include "support/cleanup.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/error.hpp"

namespace streamproof {
namespace {

std::array<std::atomic<pid_t>, 1024> noted_children;
std::atomic<const char*> noted_folder;

int kill_and_reap(pid_t child) {
  kill(child, SIGKILL);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

// By system calls alone, since readdir and std::filesystem allocate.
void remove_tree_at(int parent, const char* name) {
  if (unlinkat(parent, name, 0) == 0) return;
  const int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (folder < 0) return;
  alignas(dirent64) std::array<char, 1024> entries{};
  for (long size = 0;
       (size = syscall(SYS_getdents64, folder, entries.data(), entries.size())) > 0;) {
    for (long at = 0; at < size;) {
      unsigned short length = 0;
      std::memcpy(&length, &entries[at + offsetof(dirent64, d_reclen)], sizeof length);
      const char* inner = &entries[at + offsetof(dirent64, d_name)];
      if (std::string_view(inner) != "." && std::string_view(inner) != "..") {
        remove_tree_at(folder, inner);
      }
      at += length;
    }
  }
  close(folder);
  unlinkat(parent, name, AT_REMOVEDIR);
}

}  // namespace

StopSignalsHeld::StopSignalsHeld() {
  sigset_t held;
  sigemptyset(&held);
  for (const int number : kStopSignals) sigaddset(&held, number);
  pthread_sigmask(SIG_BLOCK, &held, &before_);
}

StopSignalsHeld::~StopSignalsHeld() {
  pthread_sigmask(SIG_SETMASK, &before_, nullptr);
}

bool note_child(pid_t child) {
  auto* const entry = std::find(noted_children.begin(), noted_children.end(), 0);
  if (entry == noted_children.end()) return false;
  *entry = child;
  return true;
}

int end_child(pid_t child) {
  const StopSignalsHeld held;
  std::replace(noted_children.begin(), noted_children.end(), child, 0);
  return kill_and_reap(child);
}

TemporaryFolder::TemporaryFolder() {
  if (noted_folder != nullptr) throw std::logic_error("a second temporary folder");
  const char* chosen = std::getenv("TMPDIR");
  const std::string parent = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  std::string name = parent + "/streamproof-XXXXXX";
  const StopSignalsHeld held;
  if (mkdtemp(name.data()) == nullptr) {
    throw InputError({parent},
                     std::string("cannot make a temporary folder there: ") + std::strerror(errno),
                     "set TMPDIR to a folder that you can write to");
  }
  path_ = std::move(name);
  noted_folder = path_.c_str();
}

TemporaryFolder::~TemporaryFolder() {
  remove_tree_at(AT_FDCWD, path_.c_str());
  noted_folder = nullptr;
}

void clean_up_now() {
  for (std::atomic<pid_t>& entry : noted_children) {
    if (const pid_t child = entry.exchange(0); child > 0) kill_and_reap(child);
  }
  if (const char* folder = noted_folder.exchange(nullptr)) remove_tree_at(AT_FDCWD, folder);
}

}  // namespace streamproof
