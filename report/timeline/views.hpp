// The three ways to write a page.
#pragma once

#include <string>

#include "report/timeline/page.hpp"

namespace streamproof::report::timeline {

std::string html_page(const Page& page);
std::string svg_image(const Page& page);
std::string perfetto_trace(const Page& page);  // of its timed scenes

}  // namespace streamproof::report::timeline
