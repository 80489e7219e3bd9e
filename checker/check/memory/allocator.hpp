// The caching allocator: a freed block may go at once to any later allocation on its owner's
// stream.
#pragma once

#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "checker/check/memory/pending_uses.hpp"
#include "checker/check/rank_findings.hpp"
#include "model/order/clocks.hpp"

namespace streamproof {

class Allocator {
 public:
  using PendingUse = PendingUses::PendingUse;

  Allocator(const Program& program, RankFindings& findings)
      : program_(&program), findings_(&findings) {}

  void visit_work(CallId call, Clock clock);
  void visit_allocator_call(CallId call, const Clocks& clocks);
  void finish(const Clocks& clocks);

  // For those who want every pair and no findings: `note_work` in place of `visit_work`.
  void note_work(CallId call);
  bool is_freed(BufferId buffer) const {
    return buffer < freed_by_.size() && freed_by_[buffer] != kNone;
  }
  // Visits the pending uses that `block` may lie over and that `clock` does not follow: the latest
  // of each stream and statement. Sizes play no part, because blocks split and merge.
  template <class Visit>
  void for_each_reuse(BufferId block, Clock clock, Visit visit) {
    const CallId allocation = program_->buffers[block].allocation;
    if (allocation == kNone) return;
    for (auto& [stream, some] : pool_of(block).streams) {
      some.for_each_latest(allocation, clock[stream], visit);
    }
  }

  // For comparing states: the pending uses that the host has not waited for, which matter to later
  // blocks or, if `unjudged`, to the end of the program; and the streams that a live block is
  // marked for.
  std::vector<PendingUse> pending_uses(Clock host, bool unjudged) const;
  std::vector<StreamId> marks(BufferId block) const;

 private:
  struct Use {
    CallId call;
    std::uint32_t access;
  };
  struct Block {
    std::vector<Use> uses;
    std::vector<StreamId> marks;
  };
  struct Pool {
    std::map<StreamId, PendingUses> streams;
    std::vector<PendingUse> unjudged;  // since the last allocation
  };

  Pool& pool_of(BufferId block);
  void release(CallId call, const Clocks& clocks);
  bool touches_block(const Access& access) const;
  MemoryRange range_of(std::uint32_t access) const;

  const Program* program_;
  RankFindings* findings_;
  std::unordered_map<BufferId, Block> live_;
  std::vector<CallId> freed_by_;  // for each buffer
  std::map<StreamId, Pool> pools_;
};

}  // namespace streamproof
