#pragma once

#include <string>

#include <fmt/core.h>

#include "model/schedule/schedule.hpp"

namespace streamproof::report {

// `b=2`, for a frame that is no function. It is not escaped.
inline std::string describe_turn(const Schedule& run, const Frame& loop) {
  const std::string_view name = loop.name == 0 ? "turn" : run.text(loop.name);
  if (loop.kind == Frame::Kind::Loop) return fmt::format("{}={}", name, loop.value);
  return fmt::format("{}={}", name, run.text(static_cast<NameId>(loop.value)));
}

}  // namespace streamproof::report
