// The focus of one scene as SVG.
#pragma once

#include <string>
#include <vector>

#include "report/timeline/page.hpp"

namespace streamproof::report::timeline {

inline constexpr double kSvgWidth = 900;
inline constexpr double kSvgMargin = 18;

struct SvgScene {
  std::string markup;
  double height = 0;
  std::vector<std::string> omissions;
};

SvgScene svg_scene(const Page& page, const Scene& scene, double top);

}  // namespace streamproof::report::timeline
