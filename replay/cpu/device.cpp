#include "replay/cpu/device.hpp"

namespace streamproof::replay::cpu {

std::vector<StreamId> used_streams(const Script& script) {
  std::set<StreamId> used{script.host};
  for (const ScriptStep& step : script.steps) used.insert(step.stream);
  return {used.begin(), used.end()};
}

Device::Device(const Plan& plan, std::uint32_t script, Monitor& monitor, Network& network)
    : plan_(plan),
      index_(script),
      script_(plan.scripts[script]),
      monitor_(monitor),
      network_(network),
      device_(script_.device_cells),
      pinned_(script_.pinned_cells),
      log_(script_.slots.size()),
      queues_(script_.streams.size()),
      used_(used_streams(script_)),
      events_(script_.events) {
  if (plan.tie_break == TieBreak::Free) return;
  for (std::uint32_t k = 0; k < script_.kernels.size(); ++k) {
    if (script_.contended[k]) unfinished_.insert(unfinished_.end(), k);
  }
}

void Device::start() {
  for (const StreamId stream : used_) {
    monitor_.spawn(queues_[stream].waiter, [this, stream](Lock& lock) {
      stream == script_.host ? run_host(lock) : run_stream(lock, stream);
    });
  }
}

bool Device::grant_turn() {
  if (ready_.empty()) return false;
  granted_ = plan_.tie_break == TieBreak::LatestFirst ? *ready_.rbegin() : *ready_.begin();
  poke_all();
  return true;
}

bool Device::expire_delay() {
  if (!at_delay_) return false;
  delay_expired_ = true;
  poke_all();
  return true;
}

void Device::run_host(Lock& lock) {
  for (const ScriptStep& step : script_.steps) {
    log_[kHostSlot] = step.call;
    issue(lock, step);
  }
  log_[kFinishedSlot] = 1;
  poke_all();
}

void Device::issue(Lock& lock, const ScriptStep& step) {
  for (const StreamId other : used_) {
    if (step.kind == ScriptStep::Kind::Mark || !script_.tied(step.stream, other)) continue;
    give(lock, step.stream, {nullptr, tail(other)});
  }
  switch (step.kind) {
    case ScriptStep::Kind::Record:
    case ScriptStep::Kind::Mark: events_[step.operand] = tail(step.stream); return;
    case ScriptStep::Kind::Wait: return give(lock, step.stream, {nullptr, events_[step.operand]});
    case ScriptStep::Kind::StreamSync:
      return give(lock, script_.host, {nullptr, tail(step.stream)});
    case ScriptStep::Kind::DeviceSync:
      for (const StreamId stream : used_) give(lock, script_.host, {nullptr, tail(stream)});
      return;
    default: return give(lock, step.stream, {&step});
  }
}

void Device::give(Lock& lock, StreamId stream, const QueueEntry& entry) {
  if (!entry.step && reached(entry.place)) return;
  if (stream == script_.host) {
    perform(lock, stream, entry);
    return poke_all();
  }
  WorkQueue& queue = queues_[stream];
  queue.entries.push_back(entry);
  ++queue.given;
  monitor_.poke(queue.waiter);
}

void Device::run_stream(Lock& lock, StreamId stream) {
  WorkQueue& queue = queues_[stream];
  while (true) {
    monitor_.await(lock, queue.waiter,
                   [&] { return !queue.entries.empty() || log_[kFinishedSlot] != 0; });
    if (queue.entries.empty()) return;
    const QueueEntry entry = queue.entries.front();
    queue.entries.pop_front();
    perform(lock, stream, entry);
    ++queue.done;
    poke_all();
  }
}

void Device::perform(Lock& lock, StreamId stream, const QueueEntry& entry) {
  Waiter& waiter = queues_[stream].waiter;
  if (!entry.step) return monitor_.await(lock, waiter, [&] { return reached(entry.place); });
  switch (entry.step->kind) {
    case ScriptStep::Kind::Launch: return launch(lock, waiter, entry.step->operand);
    case ScriptStep::Kind::Exchange:
      return network_.exchange(lock, waiter, index_, *entry.step, device_.data());
    case ScriptStep::Kind::DelayKernel: return hold(lock, waiter, *entry.step);
    default: log_[kSignalSlot] = 1;
  }
}

// Left to the operating system, the races that are not being forced would come out differently
// each time. So a contended kernel lets those that were issued before it go first, for as long as
// any thread can move. That is only ever a slow kernel, and forbids no order.
void Device::launch(Lock& lock, Waiter& waiter, std::uint32_t kernel) {
  const bool ordered = plan_.tie_break != TieBreak::Free && script_.contended[kernel];
  if (ordered) {
    ready_.insert(kernel);
    monitor_.await(lock, waiter, [this, kernel] {
      if (granted_ != kNone) return granted_ == kernel;
      return plan_.tie_break == TieBreak::EarliestFirst && *unfinished_.begin() == kernel;
    });
    ready_.erase(kernel);
  }
  lock.unlock();
  run_kernel<OneThread>(script_.kernels[kernel],
                        {script_.kernel_ops.data(), device_.data(), pinned_.data(), log_.data()});
  lock.lock();
  if (!ordered) return;
  unfinished_.erase(kernel);
  granted_ = kNone;
}

void Device::hold(Lock& lock, Waiter& waiter, const ScriptStep& delay) {
  at_delay_ = true;
  monitor_.await(lock, waiter, [this] { return log_[kSignalSlot] != 0 || delay_expired_; });
  at_delay_ = false;
  end_delay(log_.data(), delay.operand);
}

void Device::poke_all() {
  for (const StreamId stream : used_) monitor_.poke(queues_[stream].waiter);
}

}  // namespace streamproof::replay::cpu
