// Streams and events.
#include <atomic>
#include <mutex>
#include <set>

#include "recorder/virtual_gpu/caller.hpp"
#include "recorder/virtual_gpu/cuda.hpp"

namespace streamproof::virtual_gpu {
namespace {

std::atomic<Word> stream_serials{0};

struct Event {
  bool timing = false;
  bool logged = false;  // the recorder knows its latest record
};

// The ends of collectives whose handles have not been waited for. If the watchdog heard that one
// is done it would drop the tensors, which in the slowest real run it does not do yet.
class UnwaitedEvents {
 public:
  void set(const Event* event, bool unwaited) {
    const std::lock_guard lock(mutex_);
    if (unwaited) {
      events_.insert(event);
    } else {
      events_.erase(event);
    }
  }

  bool contains(const Event* event) {
    const std::lock_guard lock(mutex_);
    return events_.contains(event);
  }

 private:
  std::mutex mutex_;
  std::set<const Event*> events_;
};

UnwaitedEvents& unwaited = *new UnwaitedEvents;  // the watchdog outlives static objects

}  // namespace

Stream resolve_stream(Stream stream) {
  constexpr Stream kPerThreadDefault = 2;
  if (stream == kPerThreadDefault) report_unmodelled("cudaStreamPerThread");
  return stream <= kPerThreadDefault ? Stream{current_device()} << 4 : stream;
}

EXPORTED void streamproof_complete_event(const Event* event) {
  unwaited.set(event, false);
}

EXPORTED int cudaStreamCreate(Stream* stream) {
  *stream = ++stream_serials << 8 | current_device() << 4;
  return kSuccess;
}

EXPORTED int cudaStreamCreateWithFlags(Stream* stream, unsigned /*flags*/) {
  return cudaStreamCreate(stream);
}

EXPORTED int cudaStreamCreateWithPriority(Stream* stream, unsigned /*flags*/, int /*priority*/) {
  return cudaStreamCreate(stream);
}

EXPORTED int cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  *greatest = -5;
  return kSuccess;
}

EXPORTED int cudaStreamGetPriority(Stream /*stream*/, int* priority) {
  *priority = 0;
  return kSuccess;
}

EXPORTED int cudaEventCreateWithFlags(Event** event, unsigned flags) {
  constexpr unsigned kDisableTiming = 2;
  *event = new Event{(flags & kDisableTiming) == 0};
  return kSuccess;
}

EXPORTED int cudaEventCreate(Event** event) {
  return cudaEventCreateWithFlags(event, 0);
}

EXPORTED int cudaEventDestroy(Event* event) {
  unwaited.set(event, false);
  delete event;
  return kSuccess;
}

// The only flag, here and in a wait, makes the event external to a graph.
EXPORTED int cudaEventRecordWithFlags(Event* event, Stream stream, unsigned flags) {
  const Caller caller = find_caller();
  event->logged = caller != Caller::Allocator;
  if (event->logged) {
    unwaited.set(event, report("record", event, resolve_stream(stream), caller, flags) != 0);
  } else {
    note_use_of_freed_block(resolve_stream(stream));
  }
  return kSuccess;
}

EXPORTED int cudaEventRecord(Event* event, Stream stream) {
  return cudaEventRecordWithFlags(event, stream, 0);
}

EXPORTED int cudaStreamWaitEvent(Stream stream, Event* event, unsigned flags) {
  report("wait", event->logged ? event : nullptr, resolve_stream(stream), find_caller(), flags);
  return kSuccess;
}

// The allocators hear "done" at once. That only lets them use an address again: each allocation
// is a new block, and the checker has its own rule for when a block's memory may be reused.
EXPORTED int cudaEventQuery(Event* event) {
  if (!event->logged || !is_recording()) return kSuccess;
  const Caller caller = is_watchdog_thread() ? Caller::Internal : find_caller();
  const bool may_order = caller == Caller::Script || caller == Caller::HandleWait;
  // Negative where a process group only asks in order to drop the tensors of finished work.
  const Word ready = may_order ? report("query", event, caller) : -1;
  return (ready < 0 ? !unwaited.contains(event) : ready > 0) ? kSuccess : kNotReady;
}

EXPORTED int cudaStreamQuery(Stream stream) {
  const bool ready = !is_recording() || report("query_stream", resolve_stream(stream)) != 0;
  return ready ? kSuccess : kNotReady;
}

EXPORTED int cudaEventSynchronize(Event* event) {
  return event->logged ? report("sync_event", event, find_caller(), event->timing) : kSuccess;
}

EXPORTED int cudaStreamSynchronize(Stream stream) {
  return report("sync_stream", resolve_stream(stream), find_caller());
}

EXPORTED int cudaDeviceSynchronize() {
  return report("sync_device", current_device(), find_caller());
}

// Nominal, and not zero, since callers divide by it.
EXPORTED int cudaEventElapsedTime(float* milliseconds, Event* /*start*/, Event* /*end*/) {
  *milliseconds = 1;
  return kSuccess;
}

EXPORTED int cudaEventElapsedTime_v2(float* milliseconds, Event* start, Event* end) {
  return cudaEventElapsedTime(milliseconds, start, end);
}

}  // namespace streamproof::virtual_gpu
