// Runs that are made to be looked at. Durations order nothing, so any run that keeps the graph's
// edges is one that the rules allow. Here lengths are evened out, and holds steer the order.
#pragma once

#include <memory>
#include <vector>

#include "checker/simulate/timeline.hpp"
#include "model/order/graph.hpp"

namespace streamproof::example {

inline constexpr Nanoseconds kUnitTime = 1000;  // the length of middling work

// `later` comes at least `lag` after `earlier`, or after time zero if that is kNone.
struct Hold {
  Vertex earlier = kNone;
  Vertex later = 0;
  Nanoseconds lag = 0;
};

struct MinDuration {
  CallRef call;
  Nanoseconds length = kUnitTime;  // the least that it takes, even if it is no work
};

struct Constraints {
  std::vector<Hold> holds;
  std::vector<MinDuration> min_durations;
  bool rendezvous = true;        // communication waits for all its peers, and not only for data
  bool incidental_waits = true;  // false for the run of a program without them
};

struct ExampleRun {
  const HappensBefore* graph = nullptr;
  Constraints constraints;
  std::vector<Nanoseconds> times;  // for each vertex, or CallTimes::kNever
  std::vector<Nanoseconds> ready;  // when its edges let it go, before its length and its holds
  bool whole = false;              // it gets as far as the rules let any run get

  CallTimes of(RankId rank, CallId call) const;
};

class ExampleScheduler {
 public:
  ExampleScheduler(std::shared_ptr<const Schedule> schedule, SymmetryClasses symmetry);

  const Schedule& schedule() const { return *schedule_; }
  const HappensBefore& graph() const { return graph_; }
  Vertex vertex(CallRef call, Phase phase) const {
    return graph_.vertex(call.rank, call.call, phase);
  }

  ExampleRun run(Constraints constraints) const;  // the scheduler must outlive it

 private:
  std::shared_ptr<const Schedule> schedule_;
  Matching matching_;
  HappensBefore graph_;
};

// Whether the edge is one of those that Constraints::incidental_waits can leave out.
bool is_incidental(const HappensBefore& graph, const Edge& edge);

}  // namespace streamproof::example
