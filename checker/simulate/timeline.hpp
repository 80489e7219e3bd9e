// When each call of one simulated run was issued, started and ended. Every host starts at zero.
#pragma once

#include <memory>
#include <vector>

#include "checker/simulate/lanes.hpp"

namespace streamproof {

enum class Ending : std::uint8_t {
  Finished,
  Buffered,  // only because senders and roots went on without their peers
  Hung,
};

struct CallTimes {
  static constexpr Nanoseconds kNever = -1;

  Nanoseconds issue = kNever;
  Nanoseconds arrival = kNever;  // its stream has got to it
  Nanoseconds start = kNever;    // later than that only for communication, which awaits its peers
  Nanoseconds end = kNever;
};

struct Timeline {
  // The point that kept another from being any earlier.
  struct Predecessor {
    static constexpr PointId kNothing = kNone >> 1;

    PointId point : 31 = kNothing;
    PointId asked : 1 = false;  // through a wait or a query
  };

  std::shared_ptr<const PointIndex> point_index;
  Ending ending = Ending::Finished;
  std::vector<Nanoseconds> times;                // for each point; negative if it is never reached
  std::vector<std::vector<Nanoseconds>> starts;  // by class, and a communication's first transfer
  // These two are empty unless the run was traced.
  std::vector<Predecessor> predecessors;  // for each point
  std::vector<double> stalls;  // for each statement: how long its waits held, over all ranks

  Nanoseconds at(RankId rank, CallId call, Phase phase) const {
    return times[point_index->of(rank, call, phase)];
  }
  CallTimes of(const Schedule& schedule, RankId rank, CallId call) const;
};

}  // namespace streamproof
