#include "traces/gzip.hpp"

#include <cerrno>
#include <system_error>

#include <fmt/core.h>
#include <zlib.h>

namespace streamproof::traces {
namespace {

// Real traces pack 10 to 40 times, and deflate can reach 1032.
constexpr std::uint64_t kMostPackingRatio = 200;
constexpr std::uint64_t kUnpackedFreely = 32U << 20;
constexpr unsigned kGzipBufferBytes = 1U << 16;

}  // namespace

UnpackedFile::UnpackedFile(std::string path)
    : path_(std::move(path)), file_(gzopen(path_.c_str(), "rbe")) {
  if (file_ == nullptr) {
    throw InputError({path_}, "cannot read it: " + std::generic_category().message(errno));
  }
  gzbuffer(file_, kGzipBufferBytes);
}

UnpackedFile::~UnpackedFile() {
  gzclose(file_);
}

bool UnpackedFile::packed() const {
  return gzdirect(file_) == 0;
}

std::size_t UnpackedFile::append_to(std::string& text, std::size_t most) {
  const std::size_t before = text.size();
  text.resize(before + most);
  const int count = gzread(file_, text.data() + before, static_cast<unsigned>(most));
  const int system_error = errno;
  int error = Z_OK;
  gzerror(file_, &error);
  if (error == Z_ERRNO) {
    throw InputError({path_}, "cannot read it: " + std::generic_category().message(system_error));
  }
  if (count < 0) throw InputError({path_}, "the gzip data is damaged");
  cut_off_ = cut_off_ || error == Z_BUF_ERROR;  // zlib 1.3.2 forgets it at the next read
  if (count == 0 && cut_off_) {
    throw InputError({path_}, "the gzip data is cut off",
                     "the file was copied, or its writer ended, before it was complete");
  }
  text.resize(before + count);
  unpacked_ += count;

  const auto consumed = gzoffset(file_);  // negative on a pipe
  if (unpacked_ > kUnpackedFreely && consumed >= 0 &&
      unpacked_ / kMostPackingRatio > static_cast<std::uint64_t>(consumed)) {
    throw InputError({path_},
                     fmt::format("it unpacks to more than the limit of {} times its size, as a "
                                 "gzip bomb does",
                                 kMostPackingRatio),
                     "if you trust it, unpack it with gunzip first");
  }
  return count;
}

std::string read_unpacked(const std::string& path, const Limit& size) {
  UnpackedFile file(path);
  std::string text;
  while (file.append_to(text, kGzipBufferBytes) > 0) {
    size.enforce(text.size(), path);
  }
  return text;
}

}  // namespace streamproof::traces
