// What each host puts into its streams' queues, as a driver would. This states the ordering rules a
// second time on purpose: the machine checks model/order/ordering.hpp, so it may not use it.
#pragma once

#include <span>
#include <vector>

#include "model/order/symmetry.hpp"
#include "support/limits.hpp"

namespace streamproof::explorer {

using LaneId = std::uint32_t;  // one stream of one rank, or its host
using TaskId = std::uint32_t;  // those of one lane are consecutive

// An entry of a queue. A host's own queue holds only its work and the calls in which it waits.
struct Task {
  enum class Kind : std::uint8_t { Marker, Work, Communication };  // a marker is a wait or a record

  Kind kind = Kind::Marker;
  RankId rank = 0;
  CallId call = 0;
  LaneId lane = 0;
  std::uint32_t first_wait = 0;
  std::uint32_t wait_count = 0;
};

struct StreamQueue {
  RankId rank = 0;
  TaskId begin = 0;
  TaskId end = 0;
};

// Only the representative of each symmetry class has lanes. The schedule must outlive this.
class Queues {
 public:
  Queues(const Schedule& schedule, SymmetryClasses symmetry, const Limit& operations);

  const Schedule& schedule() const { return *schedule_; }
  const SymmetryClasses& symmetry() const { return symmetry_; }
  const std::vector<Task>& tasks() const { return tasks_; }
  const std::vector<StreamQueue>& lanes() const { return lanes_; }

  // A rank's lanes are in the order of its streams, so the first is its first host.
  LaneId first_lane(RankId rank) const { return first_lane_[symmetry_.class_of(rank)]; }
  LaneId end_lane(RankId rank) const { return first_lane_[symmetry_.class_of(rank) + 1]; }

  // The tasks of other lanes of its rank that must have ended before it starts.
  std::span<const TaskId> waits(TaskId task) const {
    return {waits_.data() + tasks_[task].first_wait, tasks_[task].wait_count};
  }
  std::span<const Access> accesses(TaskId task) const {
    return schedule_->program_of(tasks_[task].rank).accesses_of(tasks_[task].call);
  }

  TaskId task_of(RankId rank, CallId work) const;
  // Whether it is `other`, or cannot start until that has ended, by the waits of its own rank.
  bool depends_on(TaskId task, TaskId other) const;
  // The last task that the stream was given before the call, or kNone.
  TaskId tail_before(RankId rank, StreamId stream, CallId call) const;

 private:
  void add_rank(RankId rank);

  const Schedule* schedule_;
  SymmetryClasses symmetry_;
  std::vector<Task> tasks_;
  std::vector<StreamQueue> lanes_;
  std::vector<LaneId> first_lane_;
  std::vector<TaskId> waits_;
};

}  // namespace streamproof::explorer
