// The allocator works on the host's clock: a block is taken when the host asks for it, and is back
// when the host frees it, or later if `record_stream` holds it for a stream that is still busy.
#include <algorithm>
#include <functional>
#include <limits>
#include <queue>

#include "checker/simulate/usage.hpp"
#include "model/order/reuse.hpp"

namespace streamproof {
namespace {

std::int64_t add_bytes(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? std::numeric_limits<std::int64_t>::max() : sum;
}

}  // namespace

MemoryUsage memory_of(const Schedule& schedule, const Timeline& timeline, RankId rank) {
  const Program& program = schedule.program_of(rank);
  const auto guards = reuse_guards(program);
  using Held = std::pair<Nanoseconds, std::int64_t>;  // until when, and how many bytes
  std::priority_queue<Held, std::vector<Held>, std::greater<>> held;
  std::int64_t live_bytes = 0;
  std::int64_t held_bytes = 0;
  MemoryUsage usage;
  for (CallId c = 0; c < program.calls.size(); ++c) {
    const Call& call = program.calls[c];
    if (!call.manages_block()) continue;
    const Buffer& block = program.buffers[call.block()];
    if (block.pinned || block.allocation == kNone) continue;
    Nanoseconds time = timeline.at(rank, c, Phase::End);
    if (call.kind == CallKind::Allocate) {
      for (; !held.empty() && held.top().first <= time; held.pop()) held_bytes -= held.top().second;
      live_bytes = add_bytes(live_bytes, block.bytes);
      const std::int64_t taken = add_bytes(live_bytes, held_bytes);
      if (taken > usage.peak_bytes) usage = {taken, held_bytes};
    } else if (call.releases()) {
      live_bytes -= std::min(block.bytes, live_bytes);
      const auto guarded = guards.find(call.block());
      if (guarded == guards.end()) continue;
      for (const CallId guard : guarded->second)
        time = std::max(time, timeline.at(rank, guard, Phase::End));
      const std::int64_t added = add_bytes(held_bytes, block.bytes) - held_bytes;
      held.emplace(time, added);
      held_bytes += added;
    }
  }
  for (const Buffer& buffer : program.buffers) {
    if (buffer.pinned || buffer.allocation != kNone) continue;
    usage.declared_bytes = add_bytes(usage.declared_bytes, buffer.bytes);
  }
  return usage;
}

}  // namespace streamproof
