// The three ways to write a page.
#pragma once

#include <string>

#include "report/timeline/page.hpp"
#include "support/embedded.hpp"

namespace streamproof::report::timeline {

std::string html_page(const Page& page);
std::string svg_image(const Page& page);
std::string perfetto_trace(const Page& page);  // of its timed scenes

// The scenes as JSON that can stand inside a script element. web/model.js reads it.
std::string page_data(const Page& page);

// The files of web/, which the build puts into the program.
EmbeddedFiles web_files();    // scripts in the order in which they load
EmbeddedFiles web_digests();  // for each of those, its SHA-256 in hex

inline std::string_view web_file(std::string_view path) {
  return content_of(web_files(), path);
}

}  // namespace streamproof::report::timeline
