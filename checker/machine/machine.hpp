// Runs a schedule one step at a time, and can take steps back. It knows nothing of happens-before:
// a task goes when it is at the head of its queue and what it waits for has ended.
#pragma once

#include <bit>
#include <vector>

#include "checker/machine/exchanges.hpp"

namespace streamproof::explorer {

// The parts of a machine that no step changes.
struct MachineLayout {
  MachineLayout(const Schedule& schedule, SymmetryClasses symmetry, const Limits& limits)
      : queues(schedule, std::move(symmetry), limits.operations), exchanges(queues) {}
  MachineLayout(const MachineLayout&) = delete;
  MachineLayout& operator=(const MachineLayout&) = delete;

  Queues queues;
  Exchanges exchanges;
};

struct MachineOptions {
  // Communication starts as soon as it can. That only ever lets more happen, so a search loses no
  // order of work by it.
  bool eager = true;
  // No communication ends until all its members have started, which is how NCCL may behave.
  bool rendezvous = false;
};

// Markers pass by themselves. Work at the head of a queue that may go is `open`, and holds up its
// queue until it is performed. Communication has a start and an end, and is performed in between.
class Machine {
 public:
  using Checkpoint = std::size_t;

  explicit Machine(const MachineLayout& layout, MachineOptions options = {});

  const Queues& queues() const { return layout_->queues; }
  const Exchanges& exchanges() const { return layout_->exchanges; }

  void start(TaskId communication);  // which is open and has not started
  void perform(TaskId task);  // which is open; communication then ends as soon as its peers let it
  void let_through(TaskId communication);  // ends one that is performed, whatever its peers do

  TaskId head(LaneId lane) const { return words_[lane]; }  // the lane's end once it is empty
  bool drained(LaneId lane) const { return head(lane) == queues().lanes()[lane].end; }
  bool ended(TaskId task) const { return head(lane_of(task)) > task; }
  bool performed(TaskId task) const { return reached(task, kPerformed); }
  bool started(TaskId task) const { return reached(task, kStarted); }
  bool open(TaskId task) const { return reached(task, kOpen) && !performed(task); }
  bool may_end(TaskId communication) const;
  bool host_reached(RankId rank, CallId call) const;

  // Whether this side of an exchange cannot end without the start of that one.
  bool needs(const ExchangeSide& side, const ExchangeSide& other) const {
    return (side.takes && other.gives) || options_.rendezvous;
  }

  template <class Visit>
  void for_each_open(Visit visit) const {
    for (std::size_t w = open_at_; w < awaited_at_; ++w) {
      for (std::uint32_t bits = words_[w]; bits != 0; bits &= bits - 1) {
        visit(head(static_cast<LaneId>(32 * (w - open_at_) + std::countr_zero(bits))));
      }
    }
  }

  // Performs all the work that `allowed` accepts, and that this opens. Gives the number of steps.
  template <class Allowed>
  std::uint64_t run_while(Allowed allowed) {
    std::uint64_t steps = 0;
    for (std::uint64_t before = UINT64_MAX; before != steps;) {
      before = steps;
      for_each_open([&](TaskId task) {
        if (!allowed(task)) return;
        perform(task);
        ++steps;
      });
    }
    return steps;
  }
  std::uint64_t run_to_end() {
    return run_while([](TaskId) { return true; });
  }

  Checkpoint mark() const { return trail_.size(); }
  void undo(Checkpoint mark);

 private:
  // How far the head of a lane has come.
  static constexpr std::uint32_t kWaiting = 0;
  static constexpr std::uint32_t kOpen = 1;
  static constexpr std::uint32_t kStarted = 2;
  static constexpr std::uint32_t kPerformed = 3;
  static constexpr std::uint32_t kLetThrough = 4;

  LaneId lane_of(TaskId task) const { return queues().tasks()[task].lane; }
  std::uint32_t stage(LaneId lane) const { return words_[stage_at_ + lane]; }
  bool reached(TaskId task, std::uint32_t least) const {
    const LaneId lane = lane_of(task);
    return head(lane) > task || (head(lane) == task && stage(lane) >= least);
  }

  void set(std::size_t word, std::uint32_t value);
  void flip_open(LaneId lane);
  void arrive(TaskId communication);
  bool advance(LaneId lane);
  void settle();

  const MachineLayout* layout_;
  MachineOptions options_;
  // The whole state, so that one trail undoes it: each lane's head, each head's stage, a bit for
  // each open lane, and for each exchange the number of starts that it still waits for.
  std::vector<std::uint32_t> words_;
  std::size_t stage_at_;
  std::size_t open_at_;
  std::size_t awaited_at_;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> trail_;
  std::vector<RankId> unsettled_;
};

}  // namespace streamproof::explorer
