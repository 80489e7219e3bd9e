// The files of web/, which the build puts into the program.
#pragma once

#include <string_view>

#include "support/embedded.hpp"

namespace streamproof::report::timeline {

EmbeddedFiles web_files();    // scripts in the order in which they load
EmbeddedFiles web_digests();  // for each of those, its SHA-256 in hex

inline std::string_view web_file(std::string_view path) {
  return content_of(web_files(), path);
}

}  // namespace streamproof::report::timeline
