// When each call of one simulated run was issued, started and ended. Every host starts at zero.
#pragma once

#include <memory>
#include <vector>

#include "checker/simulate/lanes.hpp"
#include "model/order/symmetry.hpp"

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

// The ranks that are simulated, and where their points lie in a Timeline.
struct PointIndex {
  SymmetryClasses symmetry;
  std::vector<PointId> first_point;  // for each symmetry class, and then the number of points
  std::vector<std::size_t> first_transfer;

  std::size_t class_at(PointId point) const;
};

struct Timeline {
  // The point that kept another from being any earlier.
  struct Cause {
    static constexpr PointId kNothing = kNone >> 1;

    PointId point : 31 = kNothing;
    PointId asked : 1 = false;  // through a wait or a query
  };

  std::shared_ptr<const PointIndex> point_index;
  Ending ending = Ending::Finished;
  std::vector<Nanoseconds> times;   // for each point; negative if it is never reached
  std::vector<Nanoseconds> starts;  // of each communication call, by its first transfer
  // These two are empty unless the run was traced.
  std::vector<Cause> causes;   // for each point
  std::vector<double> stalls;  // for each statement: how long its waits held, over all ranks

  Nanoseconds at(RankId rank, CallId call, Phase phase) const {
    return times[point_index->first_point[point_index->symmetry.class_of(rank)] +
                 point_of(call, phase)];
  }
  CallTimes of(const Schedule& schedule, RankId rank, CallId call) const;
};

}  // namespace streamproof
