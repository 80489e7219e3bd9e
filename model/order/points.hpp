// The ordering rules as links between numbered points, for the graph, the simulator and pictures.
#pragma once

#include <vector>

#include "model/order/ordering.hpp"
#include "model/order/symmetry.hpp"
#include "support/limits.hpp"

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

struct Point {
  RankId rank = 0;
  CallId call = 0;
  Phase phase = Phase::Issue;
};

// Numbers the points of all the representatives in a row. Any member of a class gives its own.
class PointIndex {
 public:
  PointIndex(const Schedule& schedule, SymmetryClasses classes, const Limit& operations);

  const SymmetryClasses symmetry;

  PointId size() const { return first_.back(); }
  PointId first(RankId rank) const { return first_[symmetry.class_of(rank)]; }
  PointId of(RankId rank, CallId call, Phase phase) const {
    return first(rank) + point_of(call, phase);
  }
  Point at(PointId point) const;

 private:
  std::vector<PointId> first_{0};  // for each class, and then the number of points
};

template <class Link, class Reach>
class PointSink {
 public:
  PointSink(const Program& program, Link link, Reach reach)
      : link_(link),
        reach_(reach),
        latest_(program.streams.size(), kNone),
        groups_(program.groups.size(), kNone),
        events_(program.events, kNone) {}

  void wait_for_stream(StreamId waiter, StreamId source, Reason reason) {
    if (waiter != source) await(waiter, latest_[source], reason);
  }
  void wait_for_event(StreamId waiter, EventId event, Reason reason) {
    await(waiter, events_[event], reason);
  }
  void wait_for_group(StreamId waiter, GroupId group) {
    await(waiter, groups_[group], Reason::Communicator);
  }

  void reach(StreamId stream, Phase /*phase*/) {
    await(stream, latest_[stream], Reason::Sequence);
    reach_(stream, next_);
    latest_[stream] = next_++;
  }

  void record_event(EventId event, StreamId stream) { events_[event] = latest_[stream]; }
  void record_group(GroupId group, StreamId stream) { groups_[group] = latest_[stream]; }

 private:
  void await(StreamId waiter, std::uint32_t earlier, Reason reason) {
    if (earlier != kNone) link_(waiter, next_, earlier, reason);
  }

  Link link_;
  Reach reach_;
  std::uint32_t next_ = 0;
  std::vector<std::uint32_t> latest_;  // for each stream
  std::vector<std::uint32_t> groups_;
  std::vector<std::uint32_t> events_;
};

// For each point of the program it calls `link(stream, point, earlier, reason)` with all that the
// point follows, and then `reach(stream, point)`.
template <class Link, class Reach>
void for_each_point(const Program& program, Link link, Reach reach) {
  const Ordering ordering(program);
  PointSink sink(program, link, reach);
  for (const Call& call : program.calls) ordering.apply(call, sink);
}

}  // namespace streamproof
