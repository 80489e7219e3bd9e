// One rank of the CPU back end: its memory, a thread for its host and one for each stream.
#pragma once

#include <deque>
#include <set>

#include "replay/cpu/network.hpp"

namespace streamproof::replay::cpu {

// A stream is a queue, and an event a place in one. Nothing here knows the ordering rules of the
// model, which is what makes a replay a check of them. Everything needs the monitor's lock.
class Device {
 public:
  Device(const Plan& plan, std::uint32_t script, Monitor& monitor, Network& network);

  void start();
  const Log& log() const { return log_; }

  // For the supervisor, once every thread is blocked. The last two say whether they did anything.
  bool at_delay() const { return at_delay_; }
  bool grant_turn();
  bool expire_delay();

 private:
  struct QueuePosition {
    StreamId stream = 0;
    std::uint64_t entries = 0;  // reached once the stream has done so many
  };
  struct QueueEntry {
    const ScriptStep* step = nullptr;  // or else it waits for `place`
    QueuePosition place;
  };
  struct WorkQueue {
    Waiter waiter;
    std::deque<QueueEntry> entries;
    std::uint64_t given = 0;
    std::uint64_t done = 0;
  };

  void run_host(Lock& lock);
  void issue(Lock& lock, const ScriptStep& step);
  void give(Lock& lock, StreamId stream, const QueueEntry& entry);
  QueuePosition tail(StreamId stream) const { return {stream, queues_[stream].given}; }
  bool reached(QueuePosition place) const { return queues_[place.stream].done >= place.entries; }

  void run_stream(Lock& lock, StreamId stream);
  void perform(Lock& lock, StreamId stream, const QueueEntry& entry);
  void launch(Lock& lock, Waiter& waiter, std::uint32_t kernel);
  void hold(Lock& lock, Waiter& waiter, const ScriptStep& delay);
  void poke_all();

  const Plan& plan_;
  std::uint32_t index_;
  const Script& script_;
  Monitor& monitor_;
  Network& network_;

  std::vector<Cell> device_;
  std::vector<Cell> pinned_;
  Log log_;
  std::vector<WorkQueue> queues_;
  std::vector<StreamId> used_;
  std::vector<QueuePosition> events_;

  bool at_delay_ = false;
  bool delay_expired_ = false;
  std::set<std::uint32_t> unfinished_;  // contended kernels
  std::set<std::uint32_t> ready_;       // those that their streams have got to
  std::uint32_t granted_ = kNone;
};

// The streams that a script gives anything to, and the host.
std::vector<StreamId> used_streams(const Script& script);

}  // namespace streamproof::replay::cpu
