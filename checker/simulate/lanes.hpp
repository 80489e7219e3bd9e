// One program's ordering, laid out as what each stream and the host have to do in turn.
#pragma once

#include <vector>

#include "model/order/ordering.hpp"

namespace streamproof {

// A phase of a call, numbered in issue order.
using PointId = std::uint32_t;

constexpr PointId point_of(CallId call, Phase phase) {
  return 3 * call + static_cast<PointId>(phase);
}
constexpr CallId call_of(PointId point) {
  return point / 3;
}
constexpr Phase phase_of(PointId point) {
  return static_cast<Phase>(point % 3);
}

// A point that waits for several others takes one step for each.
struct LaneStep {
  PointId point : 30;
  PointId last : 1;   // after this step the point is reached
  PointId asked : 1;  // a wait or a query put `awaited` here
  PointId awaited;    // or kNone
};

using Lane = std::vector<LaneStep>;

// One for each stream of the program.
std::vector<Lane> lanes_of(const Program& program);

}  // namespace streamproof
