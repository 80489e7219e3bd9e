// A file that the build puts into the program; see cmake/Embed.cmake.
#pragma once

#include <span>
#include <string_view>

namespace streamproof {

struct EmbeddedFile {
  std::string_view path;  // below the BASE folder
  std::string_view content;
};

using EmbeddedFiles = std::span<const EmbeddedFile>;

}  // namespace streamproof
