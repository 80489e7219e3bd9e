#include "traces/profiler/steps.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>
#include <unordered_map>

namespace streamproof::traces {
namespace {

constexpr Nanoseconds kLongAgo = -(Nanoseconds{1} << 61);
constexpr Nanoseconds kClockSlack = 3'000;      // between the GPU's clock and the host's
constexpr Nanoseconds kOrdinaryGap = 5'000;     // work that starts this soon needs no explanation
constexpr Nanoseconds kSlowestWakeUp = 50'000;  // from the end of some work to what waited for it

bool has_part(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// The same endings serve cuda, cu and hip. Kernel stands for a call that does not block.
CallKind host_wait_kind(std::string_view name) {
  if (has_part(name, "StreamSynchronize")) return CallKind::StreamSync;
  if (has_part(name, "EventSynchronize")) return CallKind::EventSync;
  const bool frees =
      name.ends_with("Free") || name.ends_with("FreeHost") || name.ends_with("MemFree_v2");
  return frees || has_part(name, "Synchronize") ? CallKind::DeviceSync : CallKind::Kernel;
}

bool copy_blocks_host(const GpuWork& copy, const HostCall& call, const Symbols& symbols) {
  const std::string_view name = symbols.name(call.name);
  return copy.kind == CallKind::Copy && copy.end <= call.end + kClockSlack &&
         has_part(name, "Memcpy") &&
         (!has_part(name, "Async") || has_part(symbols.name(copy.name), "-> Pageable"));
}

void add_work_steps(std::vector<HostStep>& steps, const Trace& trace, const Symbols& symbols) {
  struct LatestWork {
    Nanoseconds issue = kLongAgo;
    Nanoseconds end = kLongAgo;
    Correlation correlation = -1;
  };
  std::vector<LatestWork> streams(trace.streams.size());
  for (std::uint32_t w = 0; w < trace.work.size(); ++w) {
    const GpuWork& work = trace.work[w];
    LatestWork& latest = streams[work.stream];
    const HostCall* launch = trace.call_of(work.correlation);
    // Work is handed over by the end of its launch. A call that outlasts its work's start, such as
    // a blocking copy or a graph's launch, had handed it over by then; and at once, if it queued.
    Nanoseconds issue = work.start - latest.end <= kOrdinaryGap ? latest.issue : work.start;
    if (launch != nullptr) {
      const bool queued = work.start < launch->end && latest.end > launch->start &&
                          work.start - latest.end <= kSlowestWakeUp;
      issue = queued ? launch->start : std::clamp(work.start, launch->start, launch->end);
    }
    // Neither key may fall along a stream, so that sorting keeps its order.
    latest = {std::max(issue, latest.issue), std::max(work.end, latest.end),
              std::max(work.correlation, issue > latest.issue ? -1 : latest.correlation)};
    steps.push_back(
        {HostStep::Kind::Work, latest.issue, latest.correlation, work.stream, launch, w});
    if (launch != nullptr && copy_blocks_host(work, *launch, symbols)) {
      steps.push_back({HostStep::Kind::HostWait, std::max(launch->end, latest.issue),
                       latest.correlation, work.stream, launch});
    }
  }
}

// Older traces leave out the call that records an event. It lies after the call before it.
Nanoseconds time_of_call(const Trace& trace, Correlation correlation) {
  const auto after =
      std::partition_point(trace.calls.begin(), trace.calls.end(),
                           [&](const HostCall& call) { return call.correlation <= correlation; });
  return after == trace.calls.begin() ? kLongAgo : std::prev(after)->end;
}

void add_wait_steps(std::vector<HostStep>& steps, const Trace& trace, const Symbols& symbols) {
  std::set<Correlation> records;
  const auto add_record = [&](const SyncRow& row) {
    const Nanoseconds time = time_of_call(trace, row.record);
    if (row.source == kUnknownStream || row.record < 0 || time == kLongAgo) return false;
    if (records.insert(row.record).second) {
      steps.push_back({HostStep::Kind::Record, time, row.record, row.source});
    }
    return true;
  };
  for (const SyncRow& row : trace.syncs) {
    if (row.kind != CallKind::WaitEvent || row.stream == kUnknownStream || !add_record(row))
      continue;
    steps.push_back({HostStep::Kind::StreamWait, time_of_call(trace, row.correlation),
                     row.correlation, row.stream});
  }
  // Calls, not rows, say where the host waits: a query has a row too, and does not block.
  std::unordered_map<NameId, bool> waits;
  for (const HostCall& call : trace.calls) {
    const auto [known, added] = waits.try_emplace(call.name);
    if (added) known->second = host_wait_kind(symbols.name(call.name)) != CallKind::Kernel;
    if (!known->second) continue;
    const SyncRow* row = trace.sync_of(call.correlation);
    if (row != nullptr && row->kind == CallKind::EventSync) add_record(*row);
    const bool names_stream = row != nullptr && row->kind == CallKind::StreamSync;
    steps.push_back({HostStep::Kind::HostWait, call.end, call.correlation,
                     names_stream ? row->stream : kUnknownStream, &call});
  }
}

// Walks the steps with the measured times at hand.
class StepExplainer {
 public:
  StepExplainer(std::vector<HostStep>& steps, const Trace& trace, const Symbols& symbols,
                Nanoseconds origin)
      : steps_(steps),
        trace_(trace),
        symbols_(symbols),
        host_(origin),
        drained_(trace.streams.size(), kLongAgo),
        ends_(steps.size(), kLongAgo),
        step_of_work_(trace.work.size(), kNone),
        by_end_(trace.work.size()) {
    std::iota(by_end_.begin(), by_end_.end(), 0);
    std::stable_sort(by_end_.begin(), by_end_.end(), [&](std::uint32_t a, std::uint32_t b) {
      return trace.work[a].end < trace.work[b].end;
    });
  }

  void run() {
    for (std::uint32_t s = 0; s < steps_.size(); ++s) {
      HostStep& step = steps_[s];
      advance(step, step.kind == HostStep::Kind::HostWait ? step.call->start : step.time);
      switch (step.kind) {
        case HostStep::Kind::Work: explain_work(step, s); break;
        case HostStep::Kind::Record:
          ends_[s] = drained_[step.stream];
          records_[step.correlation] = s;
          break;
        case HostStep::Kind::StreamWait:
          if (await(step, recorded(step))) {
            drained_[step.stream] = std::max(drained_[step.stream], ends_[step.awaited]);
          }
          break;
        case HostStep::Kind::HostWait:
          host_ = std::max(host_, std::min(explain_host_wait(step), step.time));
          break;
      }
    }
  }

 private:
  void advance(HostStep& step, Nanoseconds time) {
    step.delay = std::max<Nanoseconds>(time - host_, 0);
    host_ += step.delay;
  }

  bool await(HostStep& step, std::uint32_t awaited) {
    if (awaited == kNone) return false;
    step.awaited = awaited;
    steps_[awaited].is_awaited = true;
    return true;
  }

  std::uint32_t recorded(const HostStep& step) const {
    const SyncRow* row = trace_.sync_of(step.correlation);
    const auto found = row == nullptr ? records_.end() : records_.find(row->record);
    return found == records_.end() ? kNone : found->second;
  }

  // The step of the issued work that was the last to end in (after, until].
  std::uint32_t last_to_end(Nanoseconds after, Nanoseconds until) const {
    constexpr int kMostLookedAt = 64;
    auto at = std::partition_point(by_end_.begin(), by_end_.end(),
                                   [&](std::uint32_t w) { return trace_.work[w].end <= until; });
    for (int seen = 0; seen < kMostLookedAt && at != by_end_.begin(); ++seen) {
      if (trace_.work[*--at].end <= after) break;
      if (step_of_work_[*at] != kNone) return step_of_work_[*at];
    }
    return kNone;
  }

  // Rounding can put the end of the awaited work just past the start of its waiter.
  std::uint32_t woken_by(Nanoseconds ready, Nanoseconds start) const {
    const std::uint32_t before = last_to_end(std::max(ready, start - kSlowestWakeUp), start);
    return before != kNone ? before : last_to_end(start, start + kClockSlack);
  }

  void explain_work(HostStep& step, std::uint32_t s) {
    const GpuWork& work = trace_.work[step.work];
    Nanoseconds& drained = drained_[step.stream];
    Nanoseconds ready = std::max(host_, drained);
    step.start = drained > host_ ? HostStep::Start::Queued : HostStep::Start::Idle;
    if (work.start < drained) step.start = HostStep::Start::Early;
    if (work.start - ready > kOrdinaryGap && await(step, woken_by(ready, work.start))) {
      ready = ends_[step.awaited];
      step.start = HostStep::Start::Queued;
    }
    step.gap = work.start - ready;
    ends_[s] = drained = std::max(drained, work.end);
    step_of_work_[step.work] = s;
    if (step.call != nullptr) last_stream_[step.call->thread] = step.stream;
  }

  // Returns when what it waits for ended. A wait that the times contradict, as when another thread
  // issued more meanwhile, or there are several devices, gives way to one that they bear out.
  Nanoseconds explain_host_wait(HostStep& step) {
    const Nanoseconds returned = step.time + kClockSlack;
    const CallKind kind = host_wait_kind(symbols_.name(step.call->name));
    if (step.stream != kUnknownStream && drained_[step.stream] <= returned) {
      return drained_[step.stream];
    }
    step.stream = kUnknownStream;
    if (kind == CallKind::DeviceSync) {
      const Nanoseconds idle = *std::max_element(drained_.begin(), drained_.end());
      step.whole_device = idle <= returned;
      if (step.whole_device) return idle;
    }
    if (const std::uint32_t record = recorded(step); record != kNone && ends_[record] <= returned) {
      await(step, record);
      return ends_[record];
    }
    if (await(step, last_to_end(host_, returned))) return ends_[step.awaited];
    // PyTorch synchronises the stream that it has just used.
    const StreamId last = last_stream_[step.call->thread];
    if (kind == CallKind::StreamSync && drained_[last] <= returned) step.stream = last;
    return drained_[step.stream];
  }

  std::vector<HostStep>& steps_;
  const Trace& trace_;
  const Symbols& symbols_;
  Nanoseconds host_;
  std::vector<Nanoseconds> drained_;  // for each stream, when all that was issued to it had ended
  std::vector<Nanoseconds> ends_;     // for each step that can be awaited
  std::vector<std::uint32_t> step_of_work_;
  std::vector<std::uint32_t> by_end_;
  std::map<Correlation, std::uint32_t> records_;
  std::map<std::int64_t, StreamId> last_stream_;  // for each host thread
};

}  // namespace

std::vector<HostStep> order_steps(const Trace& trace, const Symbols& symbols) {
  std::vector<HostStep> steps;
  steps.reserve(trace.work.size());
  add_work_steps(steps, trace, symbols);
  add_wait_steps(steps, trace, symbols);
  std::stable_sort(steps.begin(), steps.end(), [](const HostStep& a, const HostStep& b) {
    return std::tie(a.time, a.correlation) < std::tie(b.time, b.correlation);
  });
  return steps;
}

void explain_steps(std::vector<HostStep>& steps, const Trace& trace, const Symbols& symbols,
                   Nanoseconds origin) {
  StepExplainer(steps, trace, symbols, origin).run();
}

}  // namespace streamproof::traces
