#include "checker/simulate/lanes.hpp"

namespace streamproof {

std::vector<Lane> lanes_of(const Program& program) {
  std::vector<Lane> lanes(program.streams.size());
  const auto link = [&](StreamId stream, PointId point, PointId earlier, Reason reason) {
    if (reason == Reason::Sequence) return;  // a lane keeps its own order
    const bool asked = reason == Reason::Query ||
                       (reason != Reason::Issue && program.calls[call_of(point)].is_wait());
    lanes[stream].push_back({point, false, asked, earlier});
  };
  for_each_point(program, link, [&](StreamId stream, PointId point) {
    Lane& lane = lanes[stream];
    if (lane.empty() || lane.back().point != point) lane.push_back({point, false, false, kNone});
    lane.back().last = true;
  });
  for (Lane& lane : lanes) lane.shrink_to_fit();
  return lanes;
}

}  // namespace streamproof
