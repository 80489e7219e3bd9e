#include "support/cleanup.hpp"

#include <algorithm>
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
  if (cleanup_list == nullptr) return true;
  auto& children = cleanup_list->children;
  auto* const entry = std::find(children.begin(), children.end(), 0);
  if (entry == children.end()) return false;
  *entry = child;
  return true;
}

int end_child(pid_t child) {
  const StopSignalsHeld held;
  if (cleanup_list != nullptr) {
    std::replace(cleanup_list->children.begin(), cleanup_list->children.end(), child, 0);
  }
  return kill_and_reap(child);
}

TemporaryFolder::TemporaryFolder() {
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
  if (cleanup_list != nullptr) cleanup_list->folder = path_.c_str();
}

TemporaryFolder::~TemporaryFolder() {
  remove_tree_at(AT_FDCWD, path_.c_str());
  if (cleanup_list != nullptr) cleanup_list->folder = nullptr;
}

void CleanupList::clean_up() {
  for (std::atomic<pid_t>& entry : children) {
    const pid_t child = entry.exchange(0);
    if (child == 0) continue;
    kill(-child, SIGKILL);  // its process group, if it has its own
    kill_and_reap(child);
  }
  if (const char* path = folder.exchange(nullptr)) remove_tree_at(AT_FDCWD, path);
}

}  // namespace streamproof
