#include "checker/check/choices/ordering_state.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace streamproof {
namespace {

class OrderingDescriber {
 public:
  OrderingDescriber(const Program& program, const RankAnalysis& analysis, const spec::StateKey& key,
                    bool callers)
      : program_(program),
        analysis_(analysis),
        key_(key),
        callers_(callers),
        host_(analysis.clocks().of_host()) {
    for (std::uint32_t i = 0; i < key.blocks.size(); ++i) block_numbers_.emplace(key.blocks[i], i);
  }

  OrderingState describe() {
    const Clocks& clocks = analysis_.clocks();
    for (std::size_t s = 0; s < program_.streams.size(); ++s) {
      state_.digest.add(program_.streams[s].name);
      add_clock(clocks.of_stream(static_cast<StreamId>(s)));
    }
    for (GroupId g = 0; g < program_.groups.size(); ++g) {
      state_.digest.add(program_.groups[g].name);
      add_clock(clocks.of_group(g));
    }
    for (const EventId event : key_.events) add_clock(clocks.of_event(event));
    add_blocks();
    add_accesses();
    add_pending_uses(false);
    add_pending_uses(true);
    add_tick_order();
    return state_;
  }

 private:
  using Tick = std::pair<StreamId, CallId>;
  using LatestTicks =
      std::map<Digest, Tick>;  // of calls that differ in nothing else, only the last matters

  void add_clock(Clock clock) {
    for (std::size_t s = 0; s < program_.streams.size(); ++s) {
      if (program_.is_host(s)) continue;
      ticks_.emplace_back(s, std::max(clock[s], host_[s]));
      ticks_.emplace_back(s, std::max(analysis_.clocks().latest_work(clock[s]), host_[s]));
    }
  }

  void add_blocks() {
    for (const BufferId block : key_.blocks)
      allocations_.push_back(program_.buffers[block].allocation);
    std::sort(allocations_.begin(), allocations_.end());
    for (const BufferId block : key_.blocks) {
      const Buffer& buffer = program_.buffers[block];
      const std::vector<StreamId> marks = analysis_.allocator().marks(block);
      state_.digest.add(buffer.bytes, buffer.dtype, program_.calls[buffer.allocation].stream,
                        blocks_before(buffer.allocation), marks.size());
      for (const StreamId stream : marks) state_.digest.add(stream);
    }
  }

  void add_accesses() {
    auto first = static_cast<CallId>(program_.calls.size());
    for (std::size_t s = 0; s < program_.streams.size(); ++s) {
      if (program_.is_host(s)) continue;
      if (analysis_.clocks().of_stream(s)[s] > host_[s]) first = std::min(first, host_[s]);
    }
    LatestTicks latest;
    for (CallId id = first; id < program_.calls.size(); ++id) {
      const Call& call = program_.calls[id];
      if (!call.is_work() || host_.follows(call.stream, id)) continue;
      Digest footprint;
      for (const Access& access : program_.accesses_of(id)) {
        const bool declared = program_.buffers[access.buffer].allocation == kNone;
        const auto block = declared ? block_numbers_.end() : block_numbers_.find(access.buffer);
        if (!declared && block == block_numbers_.end()) continue;  // nothing can name it again
        footprint.add(declared, declared ? access.buffer : block->second, access.mode, access.begin,
                      access.end);
      }
      if (footprint != Digest())
        latest[footprint.add(place_of(call), call.stream)] = {call.stream, id + 1};
    }
    state_.effort += program_.calls.size() - first;
    add_latest(latest);
  }

  void add_pending_uses(bool unjudged) {
    LatestTicks latest;
    for (const UseAfterFreeDetector::PendingUse& left :
         analysis_.allocator().pending_uses(host_, unjudged)) {
      const Call& use = program_.calls[left.use];
      const Call& release = program_.calls[left.release];
      const StreamId owner = program_.owner_of(release.block());
      Tick& tick = latest[Digest().add(owner, use.stream, place_of(use),
                                       unjudged ? release.statement : blocks_before(left.release))];
      tick = std::max(tick, {use.stream, left.use + 1});
      ++state_.effort;
    }
    add_latest(latest);
  }

  void add_latest(const LatestTicks& latest) {
    state_.digest.add(latest.size());
    for (const auto& [what, tick] : latest) {
      state_.digest.add(what);
      ticks_.push_back(tick);
    }
  }

  void add_tick_order() {
    std::vector<Tick> distinct = ticks_;
    std::sort(distinct.begin(), distinct.end());
    distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
    for (const Tick& tick : ticks_) {
      state_.digest.add(std::lower_bound(distinct.begin(), distinct.end(), tick) -
                        distinct.begin());
    }
    state_.effort += 2 * ticks_.size();
  }

  Digest place_of(const Call& call) const {
    Digest place;
    for (FrameId f = call.frame; callers_ && f != kNone; f = program_.frames[f].parent) {
      if (program_.frames[f].kind == Frame::Kind::Function) place.add(program_.frames[f].statement);
    }
    return place.add(call.statement);
  }

  std::uint32_t blocks_before(CallId call) const {
    return static_cast<std::uint32_t>(
        std::lower_bound(allocations_.begin(), allocations_.end(), call) - allocations_.begin());
  }

  const Program& program_;
  const RankAnalysis& analysis_;
  const spec::StateKey& key_;
  bool callers_;  // tell calls of one statement apart
  Clock host_;
  std::unordered_map<BufferId, std::uint32_t> block_numbers_;
  std::vector<CallId> allocations_;  // of the key's blocks, ascending
  std::vector<Tick> ticks_;
  OrderingState state_;
};

}  // namespace

OrderingState ordering_state(const Program& program, const RankAnalysis& analysis,
                             const spec::StateKey& key, bool callers) {
  return OrderingDescriber(program, analysis, key, callers).describe();
}

}  // namespace streamproof
