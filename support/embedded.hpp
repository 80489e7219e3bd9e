// A file that the build puts into the program; see cmake/Embed.cmake.
#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace streamproof {

struct EmbeddedFile {
  std::string_view path;  // below the BASE folder
  std::string_view content;
};

using EmbeddedFiles = std::span<const EmbeddedFile>;

// The build decides which files there are, so a missing one is a fault of the program.
inline std::string_view content_of(EmbeddedFiles files, std::string_view path) {
  for (const EmbeddedFile& file : files) {
    if (file.path == path) return file.content;
  }
  throw std::logic_error(std::string(path) + " is not built in");
}

}  // namespace streamproof
