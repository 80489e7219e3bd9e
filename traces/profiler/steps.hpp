// One rank's trace as the steps of a single host thread, with the waits that explain its timing.
#pragma once

#include <vector>

#include "traces/profiler/trace.hpp"

namespace streamproof::traces {

struct HostStep {
  enum class Kind : std::uint8_t { Work, Record, StreamWait, HostWait };
  // Work that was launched onto an idle stream, waited in one, or began before the last had ended.
  enum class Start : std::uint8_t { Idle, Queued, Early };

  Kind kind = Kind::Work;
  Nanoseconds time = 0;  // at which the host issued it; for a HostWait, at which it returned
  Correlation correlation = -1;
  StreamId stream = kUnknownStream;
  const HostCall* call = nullptr;
  std::uint32_t work = kNone;  // into Trace::work

  // The rest is set by `explain_steps`.
  Nanoseconds delay = 0;          // the host's own time since the step before
  std::uint32_t awaited = kNone;  // an earlier Record or Work; for Work it is inferred
  bool whole_device = false;      // a HostWait; if it awaits no step, it waits for `stream`
  bool is_awaited = false;
  Start start = Start::Idle;
  Nanoseconds gap = 0;  // from when the work could start until it did
};

// In the order of issue.
std::vector<HostStep> order_steps(const Trace& trace, const Symbols& symbols);

// `origin` is the time at which the host starts.
void explain_steps(std::vector<HostStep>& steps, const Trace& trace, const Symbols& symbols,
                   Nanoseconds origin);

}  // namespace streamproof::traces
