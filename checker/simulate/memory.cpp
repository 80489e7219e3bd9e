// The allocator works on the host's clock: a block is taken when the host asks for it, and is back
// when the host frees it, or later if `record_stream` holds it for a stream that is still busy.
#include <algorithm>
#include <functional>
#include <limits>
#include <queue>
#include <unordered_map>

#include "checker/simulate/usage.hpp"

namespace streamproof {
namespace {

std::int64_t add_bytes(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? std::numeric_limits<std::int64_t>::max() : sum;
}

class TimedAllocator {
 public:
  explicit TimedAllocator(const Program& program)
      : program_(program), idle_at_(program.streams.size()) {}

  void apply(const Call& call, Nanoseconds end) {
    if (call.kind <= CallKind::WaitEvent) idle_at_[call.stream] = end;
    if (call.kind < CallKind::Allocate || call.kind > CallKind::Release) return;
    const Buffer& block = program_.buffers[call.block()];
    if (block.pinned || block.allocation == kNone) return;
    if (call.kind == CallKind::Allocate) {
      allocate(block.bytes, end);
    } else if (call.kind == CallKind::RecordStream) {
      if (call.stream == program_.calls[block.allocation].stream) return;
      marks_[call.block()].push_back(call.stream);
    } else if (call.releases()) {
      release(call.block(), end);
    }
  }

  MemoryUsage usage() const { return usage_; }

 private:
  using Held = std::pair<Nanoseconds, std::int64_t>;  // until when, and how many bytes

  void allocate(std::int64_t bytes, Nanoseconds now) {
    for (; !held_.empty() && held_.top().first <= now; held_.pop()) {
      held_bytes_ -= held_.top().second;
    }
    live_bytes_ = add_bytes(live_bytes_, bytes);
    const std::int64_t taken = add_bytes(live_bytes_, held_bytes_);
    if (taken > usage_.peak_bytes) usage_ = {taken, held_bytes_};
  }

  void release(BufferId block, Nanoseconds now) {
    const std::int64_t bytes = program_.buffers[block].bytes;
    live_bytes_ -= std::min(bytes, live_bytes_);
    const auto marks = marks_.find(block);
    if (marks == marks_.end()) return;
    Nanoseconds until = now;
    for (const StreamId stream : marks->second) until = std::max(until, idle_at_[stream]);
    marks_.erase(marks);
    const std::int64_t added = add_bytes(held_bytes_, bytes) - held_bytes_;
    held_.emplace(until, added);
    held_bytes_ += added;
  }

  const Program& program_;
  std::vector<Nanoseconds> idle_at_;  // when each stream has done all that it was given so far
  std::unordered_map<BufferId, std::vector<StreamId>> marks_;
  std::priority_queue<Held, std::vector<Held>, std::greater<>> held_;
  std::int64_t live_bytes_ = 0;
  std::int64_t held_bytes_ = 0;
  MemoryUsage usage_;
};

}  // namespace

MemoryUsage memory_of(const Schedule& schedule, const Timeline& timeline, RankId rank) {
  const Program& program = schedule.program_of(rank);
  TimedAllocator allocator(program);
  for (CallId c = 0; c < program.calls.size(); ++c) {
    allocator.apply(program.calls[c], timeline.at(rank, c, Phase::End));
  }
  MemoryUsage usage = allocator.usage();
  for (const Buffer& buffer : program.buffers) {
    if (buffer.pinned || buffer.allocation != kNone) continue;
    usage.declared_bytes = add_bytes(usage.declared_bytes, buffer.bytes);
  }
  return usage;
}

}  // namespace streamproof
