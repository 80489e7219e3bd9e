#include "checker/machine/machine.hpp"

#include <algorithm>

namespace streamproof::explorer {

Machine::Machine(const MachineLayout& layout, MachineOptions options)
    : layout_(&layout),
      options_(options),
      stage_at_(layout.queues.lanes().size()),
      open_at_(2 * stage_at_),
      awaited_at_(open_at_ + (stage_at_ + 31) / 32) {
  words_.resize(awaited_at_ + exchanges().all().size());
  for (LaneId lane = 0; lane < stage_at_; ++lane) words_[lane] = queues().lanes()[lane].begin;
  for (const ExchangeSide& side : exchanges().sides()) {
    if (side.exchange == kNone) continue;
    if (side.gives || options.rendezvous) ++words_[awaited_at_ + side.exchange];
  }
  unsettled_ = queues().symmetry().representatives();
  settle();
  trail_.clear();
}

void Machine::start(TaskId communication) {
  arrive(communication);
  settle();
}

void Machine::perform(TaskId task) {
  const Task& performed = queues().tasks()[task];
  set(stage_at_ + performed.lane, kPerformed);
  flip_open(performed.lane);
  unsettled_.push_back(performed.rank);
  settle();
}

void Machine::let_through(TaskId communication) {
  if (ended(communication)) return;
  const Task& task = queues().tasks()[communication];
  set(stage_at_ + task.lane, kLetThrough);
  unsettled_.push_back(task.rank);
  settle();
}

bool Machine::may_end(TaskId communication) const {
  for (const ExchangeSide& side : exchanges().sides_of(communication)) {
    if (side.exchange == kNone || exchanges().all()[side.exchange].fails()) return false;
    const bool waits = side.takes || options_.rendezvous;
    if (waits && words_[awaited_at_ + side.exchange] > 0) return false;
  }
  return true;
}

bool Machine::host_reached(RankId rank, CallId call) const {
  const LaneId host = queues().first_lane(rank);
  return drained(host) || queues().tasks()[head(host)].call >= call;
}

void Machine::undo(Checkpoint mark) {
  for (; trail_.size() > mark; trail_.pop_back())
    words_[trail_.back().first] = trail_.back().second;
}

void Machine::set(std::size_t word, std::uint32_t value) {
  trail_.emplace_back(static_cast<std::uint32_t>(word), words_[word]);
  words_[word] = value;
}

void Machine::flip_open(LaneId lane) {
  const std::size_t word = open_at_ + lane / 32;
  set(word, words_[word] ^ (1U << (lane % 32)));
}

void Machine::arrive(TaskId communication) {
  set(stage_at_ + lane_of(communication), kStarted);
  for (const ExchangeSide& side : exchanges().sides_of(communication)) {
    if (side.exchange == kNone || !(side.gives || options_.rendezvous)) continue;
    const std::size_t word = awaited_at_ + side.exchange;
    set(word, words_[word] - 1);
    if (words_[word] > 0) continue;
    for (const std::uint32_t index : exchanges().all()[side.exchange].sides) {
      const ExchangeSide& peer = exchanges().sides()[index];
      if (performed(peer.task)) unsettled_.push_back(peer.rank);
    }
  }
}

// Lets the lane go on until it needs a step. Says whether any task ended.
bool Machine::advance(LaneId lane) {
  const std::vector<Task>& tasks = queues().tasks();
  const TaskId first = head(lane);
  const TaskId end = queues().lanes()[lane].end;
  TaskId next = first;
  if (stage(lane) >= kPerformed) {
    const bool needs_peers =
        stage(lane) == kPerformed && tasks[next].kind == Task::Kind::Communication;
    if (needs_peers && !may_end(next)) return false;
    set(stage_at_ + lane, kWaiting);
    ++next;
  } else if (stage(lane) != kWaiting) {
    return false;
  }

  const auto may_go = [&](TaskId task) {
    const std::span<const TaskId> waits = queues().waits(task);
    return std::all_of(waits.begin(), waits.end(), [&](TaskId other) { return ended(other); });
  };
  while (next < end && tasks[next].kind == Task::Kind::Marker && may_go(next)) ++next;
  if (next != first) set(lane, next);
  if (next < end && tasks[next].kind != Task::Kind::Marker && may_go(next)) {
    flip_open(lane);
    if (options_.eager && tasks[next].kind == Task::Kind::Communication) {
      arrive(next);
    } else {
      set(stage_at_ + lane, kOpen);
    }
  }
  return next != first;
}

void Machine::settle() {
  while (!unsettled_.empty()) {
    const RankId rank = unsettled_.back();
    unsettled_.pop_back();
    const LaneId first = queues().first_lane(rank);
    const LaneId end = queues().end_lane(rank);
    for (bool moved = true; moved;) {
      moved = false;
      for (LaneId lane = first; lane < end; ++lane) moved = advance(lane) || moved;
    }
  }
}

}  // namespace streamproof::explorer
