#include "support/files.hpp"

#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/cleanup.hpp"
#include "support/descriptor.hpp"

namespace streamproof {
namespace {

[[noreturn]] void fail(const std::string& path, const std::string& verb, int error) {
  throw InputError({path}, "cannot " + verb + " it: " + std::generic_category().message(error));
}

bool write_all(int file, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = ::write(file, content.data(), content.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) content.remove_prefix(written);
  }
  return true;
}

// The end of a chain of links, which need not exist yet.
std::filesystem::path link_target(const std::string& path) {
  constexpr int kMostLinks = 40;
  std::filesystem::path target = path;
  for (int i = 0; i < kMostLinks; ++i) {
    std::error_code no_link;
    const std::filesystem::path next = std::filesystem::read_symlink(target, no_link);
    if (no_link) return target;
    target = target.parent_path() / next;
  }
  fail(path, "write", ELOOP);
}

int create_beside(const std::filesystem::path& target, std::filesystem::path& temporary) {
  for (int attempt = 0;; ++attempt) {
    temporary = target.parent_path() /
                (".streamproof-" + std::to_string(::getpid()) + "-" + std::to_string(attempt));
    const int file = ::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file >= 0 || errno != EEXIST) return file;
  }
}

// Whether the shell has pointed standard output at this file, as `-o /dev/stdout > file` does.
bool is_standard_output(const struct stat& file) {
  struct stat out {};
  return ::fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == file.st_dev &&
         out.st_ino == file.st_ino;
}

}  // namespace

std::string read_file(const std::string& path, const Limit& size) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (file.get() < 0 || ::fstat(file.get(), &status) != 0) fail(path, "read", errno);
  std::string content;
  if (S_ISREG(status.st_mode)) {
    if (static_cast<std::uint64_t>(status.st_size) > size.value) size.refuse({path});
    content.reserve(status.st_size);
  }
  std::array<char, 65536> chunk;
  while (true) {
    const ssize_t count = ::read(file.get(), chunk.data(), chunk.size());
    if (count == 0) return content;
    if (count < 0 && errno != EINTR) fail(path, "read", errno);
    if (count > 0) content.append(chunk.data(), count);
    if (content.size() > size.value) size.refuse({path});
  }
}

void write_file(const std::string& path, std::string_view content) {
  struct stat old {};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists && is_standard_output(old)) {
    if (!write_all(STDOUT_FILENO, content)) fail(path, "write", errno);
    return;
  }
  if (exists && !S_ISREG(old.st_mode)) {
    const Descriptor file(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (file.get() < 0 || !write_all(file.get(), content)) fail(path, "write", errno);
    return;
  }
  if (exists && ::access(path.c_str(), W_OK) != 0) fail(path, "write", errno);

  const std::filesystem::path target = link_target(path);
  const StopSignalsHeld held;  // until the temporary file has been renamed or removed
  std::filesystem::path temporary;
  const Descriptor file(create_beside(target, temporary));
  if (file.get() < 0) fail(path, "write", errno);
  const bool done = (!exists || ::fchmod(file.get(), old.st_mode & 07777) == 0) &&
                    write_all(file.get(), content) && ::fsync(file.get()) == 0 &&
                    ::rename(temporary.c_str(), target.c_str()) == 0;
  if (done) return;
  const int error = errno;
  ::unlink(temporary.c_str());
  fail(path, "write", error);
}

std::filesystem::path canonical_path(const std::string& path) {
  std::error_code error;
  std::filesystem::path whole =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  return error ? std::filesystem::path(path).lexically_normal() : whole;
}

void append_file(const std::string& path, std::string_view content) {
  const StopSignalsHeld held;
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  struct stat old {};
  if (file.get() < 0 || ::fstat(file.get(), &old) != 0) fail(path, "write", errno);
  if (write_all(file.get(), content)) return;
  const int error = errno;
  std::error_code ignored;
  if (old.st_size == 0) {
    std::filesystem::remove(path, ignored);
  } else {
    std::filesystem::resize_file(path, old.st_size, ignored);
  }
  fail(path, "write", error);
}

}  // namespace streamproof
