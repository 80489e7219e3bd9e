#include "checker/check/memory/use_after_free.hpp"

namespace streamproof {

void UseAfterFreeDetector::visit_work(CallId call, Clock clock) {
  if (freed_by_.empty()) return;  // nothing has been allocated
  const StreamId original = program_->original_of(program_->calls[call].stream);
  for (const Access& access : program_->accesses_of(call)) {
    if (program_->buffers[access.buffer].allocation == kNone) continue;
    // Any pending use of the pool may lie under the block, because blocks split and merge.
    const CallId allocation = program_->buffers[access.buffer].allocation;
    const auto meet = [&](std::map<StreamId, PendingUses>& streams) {
      for (auto& [stream, some] : streams) {
        // Whichever threads issue the two, the one that gets the block comes later.
        if (program_->original_of(stream) == original) continue;
        some.for_each_latest(allocation, clock[stream], [&](const PendingUse& left) {
          findings_->add(FindingKind::UseAfterFree,
                         {left.use, call, range_of(left.access), left.release, access.buffer});
        });
      }
    };
    Pool& pool = pool_of(access.buffer);
    meet(pool.streams);
    if (!pool.awaited.empty() && !follows_allocation(call, clock, access.buffer))
      meet(pool.awaited);
    const auto index = static_cast<std::uint32_t>(&access - program_->accesses.data());
    if (is_freed(access.buffer)) {
      findings_->add(FindingKind::UseAfterFree,
                     {call, call, range_of(index), freed_by_[access.buffer]});
    } else {
      live_[access.buffer].uses.push_back({call, index});
    }
  }
}

void UseAfterFreeDetector::visit_allocator_call(CallId call, const Clocks& clocks) {
  const Call& made = program_->calls[call];
  const BufferId block = made.block();
  if (program_->buffers[block].allocation == kNone) return;
  if (made.kind == CallKind::Allocate) {
    freed_by_.resize(program_->buffers.size(), kNone);
    live_[block].owner_tick = clocks.of_stream(made.stream)[made.stream];
    pool_of(block).unjudged.clear();
  } else if (made.kind == CallKind::RecordStream) {
    const auto live = live_.find(block);
    const StreamId owner = program_->owner_of(block);
    const StreamId marked = program_->original_of(made.stream);
    if (live == live_.end() || marked == owner) return;
    std::vector<StreamId>& marks = live->second.marks;
    const auto place = std::lower_bound(marks.begin(), marks.end(), marked);
    if (place == marks.end() || *place != marked) marks.insert(place, marked);
  } else if (made.kind == CallKind::Free) {
    freed_by_[block] = call;
  }
  if (made.releases()) release(call, clocks);
}

void UseAfterFreeDetector::finish(const Clocks& clocks) {
  std::vector<PendingUse> early;
  for (const auto& [owner, pool] : pools_) {
    for (const PendingUse& left : pool.unjudged) {
      const Call& release = program_->calls[left.release];
      if (!has_waited(program_->host, release, left.use, clocks) &&
          !has_waited(owner, release, left.use, clocks)) {
        early.push_back(left);
      }
    }
  }
  std::stable_sort(early.begin(), early.end(),
                   [](const PendingUse& a, const PendingUse& b) { return a.release < b.release; });
  for (const PendingUse& left : early) {
    findings_->add(FindingKind::EarlyFree,
                   {left.use, left.release, range_of(left.access), left.release});
  }
}

std::vector<UseAfterFreeDetector::PendingUse> UseAfterFreeDetector::pending_uses(
    Clock host, bool unjudged) const {
  std::vector<PendingUse> open;
  const auto add = [&](const std::vector<PendingUse>& some) {
    std::copy_if(some.begin(), some.end(), std::back_inserter(open), [&](const PendingUse& left) {
      return !host.follows(program_->calls[left.use].stream, left.use);
    });
  };
  for (const auto& [owner, pool] : pools_) {
    if (unjudged) {
      add(pool.unjudged);
      continue;
    }
    for (const auto& [stream, some] : pool.streams) add(some.all());
  }
  return open;
}

std::vector<StreamId> UseAfterFreeDetector::marks(BufferId block) const {
  const auto live = live_.find(block);
  return live == live_.end() ? std::vector<StreamId>() : live->second.marks;
}

UseAfterFreeDetector::Pool& UseAfterFreeDetector::pool_of(BufferId block) {
  return pools_[program_->owner_of(block)];
}

bool UseAfterFreeDetector::follows_allocation(CallId call, Clock clock, BufferId block) const {
  if (program_->original_of(program_->calls[call].stream) == program_->owner_of(block)) return true;
  const auto live = live_.find(block);
  const StreamId share = program_->calls[program_->buffers[block].allocation].stream;
  return live != live_.end() && clock[share] >= live->second.owner_tick;
}

// The block is freed only once the thread that used it has let go of it, so its waits count too.
bool UseAfterFreeDetector::has_waited(StreamId original, const Call& release, CallId use,
                                      const Clocks& clocks) const {
  const Call& work = program_->calls[use];
  if (!program_->has_threads()) return clocks.of_stream(original).follows(work.stream, use);
  for (std::size_t s = 0; s < program_->streams.size(); ++s) {
    const StreamId host = program_->streams[s].host;
    if (program_->original_of(s) == original &&
        (host == program_->host_of(release) || host == program_->host_of(work)) &&
        clocks.of_stream(s).follows(work.stream, use)) {
      return true;
    }
  }
  return false;
}

void UseAfterFreeDetector::release(CallId call, const Clocks& clocks) {
  const BufferId id = program_->calls[call].block();
  const auto released = live_.extract(id);
  if (released.empty()) return;
  const LiveBlock& block = released.mapped();
  Pool& pool = pool_of(id);
  for (auto use = block.uses.rbegin(); use != block.uses.rend(); ++use) {
    const Call& work = program_->calls[use->call];
    const auto covers = [&](StreamId stream) {
      return has_waited(stream, program_->calls[call], use->call, clocks);
    };
    if (covers(program_->host) || std::any_of(block.marks.begin(), block.marks.end(), covers))
      continue;
    const PendingUse left{call, use->call, use->access};
    const bool awaited = program_->has_threads() && covers(program_->owner_of(id));
    (awaited ? pool.awaited : pool.streams)[work.stream].add(
        left, watch_ == nullptr ? work.statement : watch_->uses[use->access]);
    pool.unjudged.push_back(left);
  }
}

MemoryRange UseAfterFreeDetector::range_of(std::uint32_t access) const {
  const Access& touched = program_->accesses[access];
  return {touched.buffer, touched.begin, touched.end};
}

}  // namespace streamproof
