#include "checker/check/memory/use_after_free.hpp"

namespace streamproof {

void UseAfterFreeDetector::visit_work(CallId call, Clock clock) {
  if (freed_by_.empty()) return;  // nothing has been allocated
  for (const Access& access : program_->accesses_of(call)) {
    if (program_->buffers[access.buffer].allocation == kNone) continue;
    // Any pending use of the pool may lie under the block, because blocks split and merge.
    const CallId allocation = program_->buffers[access.buffer].allocation;
    for (auto& [stream, some] : pool_of(access.buffer).streams) {
      some.for_each_latest(allocation, clock[stream], [&](const PendingUse& left) {
        findings_->add(FindingKind::UseAfterFree,
                       {left.use, call, range_of(left.access), left.release, access.buffer});
      });
    }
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
    live_[block];
    pool_of(block).unjudged.clear();
  } else if (made.kind == CallKind::RecordStream) {
    const auto live = live_.find(block);
    const StreamId owner = program_->owner_of(block);
    if (live == live_.end() || made.stream == owner) return;
    std::vector<StreamId>& marks = live->second.marks;
    const auto place = std::lower_bound(marks.begin(), marks.end(), made.stream);
    if (place == marks.end() || *place != made.stream) marks.insert(place, made.stream);
  } else if (made.kind == CallKind::Free) {
    freed_by_[block] = call;
  }
  if (made.releases()) release(call, clocks);
}

void UseAfterFreeDetector::finish(const Clocks& clocks) {
  std::vector<PendingUse> early;
  for (const auto& [owner, pool] : pools_) {
    for (const PendingUse& left : pool.unjudged) {
      const StreamId stream = program_->calls[left.use].stream;
      if (!clocks.of_host().follows(stream, left.use) &&
          !clocks.of_stream(owner).follows(stream, left.use)) {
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

void UseAfterFreeDetector::release(CallId call, const Clocks& clocks) {
  const BufferId id = program_->calls[call].block();
  const auto released = live_.extract(id);
  if (released.empty()) return;
  const LiveBlock& block = released.mapped();
  Pool& pool = pool_of(id);
  for (auto use = block.uses.rbegin(); use != block.uses.rend(); ++use) {
    const Call& work = program_->calls[use->call];
    const auto covers = [&](StreamId stream) {
      return clocks.of_stream(stream).follows(work.stream, use->call);
    };
    if (covers(program_->host) || std::any_of(block.marks.begin(), block.marks.end(), covers))
      continue;
    const PendingUse left{call, use->call, use->access};
    pool.streams[work.stream].add(left,
                                  watch_ == nullptr ? work.statement : watch_->uses[use->access]);
    pool.unjudged.push_back(left);
  }
}

MemoryRange UseAfterFreeDetector::range_of(std::uint32_t access) const {
  const Access& touched = program_->accesses[access];
  return {touched.buffer, touched.begin, touched.end};
}

}  // namespace streamproof
