#include "checker/machine/queues.hpp"

#include <algorithm>
#include <map>

namespace streamproof::explorer {
namespace {

// The first `length` entries of a stream's queue.
struct QueuePrefix {
  StreamId stream = 0;
  std::uint32_t length = 0;
};

// Takes one rank's calls in order.
class QueueFiller {
 public:
  explicit QueueFiller(const Program& program)
      : program_(program),
        queues_(program.streams.size()),
        host_seen_(program.streams.size()),
        last_of_group_(program.groups.size()),
        events_(program.events) {
    for (std::size_t s = 0; s < program.streams.size(); ++s) {
      const Stream::Kind kind = program.streams[s].kind;
      if (kind == Stream::Kind::Default || kind == Stream::Kind::Blocking) legacy_.push_back(s);
    }
    for (call_ = 0; call_ < program.calls.size(); ++call_) take(program.calls[call_]);
  }

  const std::vector<std::vector<Task>>& queues() const { return queues_; }
  const std::vector<QueuePrefix>& waits() const { return waits_; }

 private:
  void take(const Call& call) {
    if (call.kind == CallKind::Communication) return communicate(call);
    if (call.is_work()) return push(call.stream, Task::Kind::Work);
    const StreamId host = program_.streams[call.stream].host;
    switch (call.kind) {
      case CallKind::Record: events_[call.event()] = record(call.stream); return;
      case CallKind::WaitStream: return wait(call.stream, record(call.source()));
      case CallKind::StreamSync: return wait(host, record(call.stream));
      case CallKind::WaitEvent: return wait_for_event(call.stream, call.event());
      case CallKind::EventSync: return wait_for_event(host, call.event());
      case CallKind::Query: return wait_for_event(host, call.ready ? call.event() : kNone);
      case CallKind::DeviceSync:
        push(host, Task::Kind::Marker);
        for (std::size_t s = 0; s < queues_.size(); ++s) {
          const Stream& stream = program_.streams[s];
          if (stream.host == host && (!call.device() || call.device() == stream.owner))
            await(host, tail(s));
        }
        return;
      default: return;
    }
  }

  void communicate(const Call& call) {
    push(call.stream, Task::Kind::Communication);
    const GroupId group = program_.group_of(call);
    if (program_.groups[group].size < 2) return;
    await(call.stream, last_of_group_[group]);
    last_of_group_[group] = tail(call.stream);
  }

  QueuePrefix record(StreamId stream) {
    push(stream, Task::Kind::Marker);
    return tail(stream);
  }

  void wait(StreamId stream, QueuePrefix awaited) {
    push(stream, Task::Kind::Marker);
    await(stream, awaited);
  }

  void wait_for_event(StreamId stream, EventId event) {
    if (event < events_.size()) wait(stream, events_[event]);
  }

  // An entry exists once the host has come this far. The legacy default stream adds its ties.
  void push(StreamId stream, Task::Kind kind) {
    queues_[stream].push_back(
        {.kind = kind, .call = call_, .first_wait = static_cast<std::uint32_t>(waits_.size())});
    const QueuePrefix host = tail(program_.streams[stream].host);
    if (host.length > host_seen_[stream]) await(stream, host);
    host_seen_[stream] = host.length;
    if (!std::binary_search(legacy_.begin(), legacy_.end(), stream)) return;
    const Stream& own = program_.streams[stream];
    for (const StreamId other : legacy_) {
      const Stream& theirs = program_.streams[other];
      if (theirs.owner == own.owner && theirs.kind != own.kind) await(stream, tail(other));
    }
  }

  // For the entry that was pushed last.
  void await(StreamId stream, QueuePrefix awaited) {
    if (awaited.length == 0 || awaited.stream == stream) return;
    waits_.push_back(awaited);
    ++queues_[stream].back().wait_count;
  }

  QueuePrefix tail(StreamId stream) const {
    return {stream, static_cast<std::uint32_t>(queues_[stream].size())};
  }

  const Program& program_;
  CallId call_ = 0;
  std::vector<std::vector<Task>> queues_;
  std::vector<QueuePrefix> waits_;
  std::vector<std::uint32_t> host_seen_;
  std::vector<QueuePrefix> last_of_group_;
  std::vector<QueuePrefix> events_;
  std::vector<StreamId> legacy_;  // the default streams and the blocking ones
};

}  // namespace

Queues::Queues(const Schedule& schedule, SymmetryClasses symmetry, const Limit& operations)
    : schedule_(&schedule), symmetry_(std::move(symmetry)) {
  std::uint64_t size = 0;
  for (const RankId rank : symmetry_.representatives()) {
    const Program& program = schedule.program_of(rank);
    size += std::max(program.calls.size(), program.streams.size());
  }
  operations.enforce(size);

  for (const RankId rank : symmetry_.representatives()) {
    first_lane_.push_back(static_cast<LaneId>(lanes_.size()));
    add_rank(rank);
  }
  first_lane_.push_back(static_cast<LaneId>(lanes_.size()));
}

void Queues::add_rank(RankId rank) {
  const QueueFiller filler(schedule_->program_of(rank));
  const std::size_t host = lanes_.size();
  for (const std::vector<Task>& queue : filler.queues()) {
    const auto begin = static_cast<TaskId>(tasks_.size());
    for (Task task : queue) {
      task.rank = rank;
      task.lane = static_cast<LaneId>(lanes_.size());
      task.first_wait += static_cast<std::uint32_t>(waits_.size());
      tasks_.push_back(task);
    }
    lanes_.push_back({rank, begin, static_cast<TaskId>(tasks_.size())});
  }
  for (const QueuePrefix& wait : filler.waits()) {
    waits_.push_back(lanes_[host + wait.stream].begin + wait.length - 1);
  }
}

TaskId Queues::task_of(RankId rank, CallId work) const {
  return tail_before(rank, schedule_->program_of(rank).calls[work].stream, work + 1);
}

bool Queues::depends_on(TaskId task, TaskId other) const {
  std::map<LaneId, TaskId> ends;  // of what has been looked at in each lane
  for (std::vector<TaskId> open{task}; !open.empty();) {
    const TaskId last = open.back();
    open.pop_back();
    const LaneId lane = tasks_[last].lane;
    if (lane == tasks_[other].lane && last >= other) return true;
    TaskId& end = ends.try_emplace(lane, lanes_[lane].begin).first->second;
    for (TaskId t = last + 1; t > end && tasks_[t - 1].call >= tasks_[other].call; --t) {
      open.insert(open.end(), waits(t - 1).begin(), waits(t - 1).end());
    }
    end = std::max(end, last + 1);
  }
  return false;
}

TaskId Queues::tail_before(RankId rank, StreamId stream, CallId call) const {
  const StreamQueue& lane = lanes_[first_lane(rank) + stream];
  const auto begin = tasks_.begin() + lane.begin;
  const auto after = std::partition_point(begin, tasks_.begin() + lane.end,
                                          [&](const Task& task) { return task.call < call; });
  return after == begin ? kNone : static_cast<TaskId>(after - tasks_.begin() - 1);
}

}  // namespace streamproof::explorer
