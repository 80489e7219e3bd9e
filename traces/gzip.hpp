// Reads a file that may be gzipped. The content tells whether it is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "support/limits.hpp"

struct gzFile_s;

namespace streamproof::traces {

// Every failure is an InputError: a cut-off or damaged archive, and one that unpacks to far more
// than real data does.
class UnpackedFile {
 public:
  explicit UnpackedFile(std::string path);
  UnpackedFile(const UnpackedFile&) = delete;
  UnpackedFile& operator=(const UnpackedFile&) = delete;
  ~UnpackedFile();

  // Appends up to `most` bytes, and returns how many. Zero is the end.
  std::size_t append_to(std::string& text, std::size_t most);
  bool packed() const;

 private:
  std::string path_;
  gzFile_s* file_;
  std::uint64_t unpacked_ = 0;
  bool cut_off_ = false;
};

std::string read_unpacked(const std::string& path, const Limit& size);

}  // namespace streamproof::traces
