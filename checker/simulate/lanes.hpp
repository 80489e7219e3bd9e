// One program's ordering, laid out as what each stream and the host have to do in turn.
#pragma once

#include <vector>

#include "model/order/points.hpp"

namespace streamproof {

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
