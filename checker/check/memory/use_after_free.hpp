// The caching allocator may give a freed block at once to any allocation on its owner's stream.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "checker/check/memory/pending_uses.hpp"
#include "checker/check/rank_findings.hpp"
#include "model/order/clocks.hpp"

namespace streamproof {

class UseAfterFreeDetector {
 public:
  using PendingUse = PendingUses::PendingUse;

  UseAfterFreeDetector(const Program& program, RankFindings& findings,
                       const PairWatch* watch = nullptr)
      : program_(&program), findings_(&findings), watch_(watch) {}

  void visit_work(CallId call, Clock clock);
  void visit_allocator_call(CallId call, const Clocks& clocks);
  void finish(const Clocks& clocks);

  // For comparing states: the pending uses that the host has not waited for, which matter to later
  // blocks or, if `unjudged`, to the end of the program; and the streams that a live block is
  // marked for.
  std::vector<PendingUse> pending_uses(Clock host, bool unjudged) const;
  std::vector<StreamId> marks(BufferId block) const;

 private:
  struct BlockUse {
    CallId call;
    std::uint32_t access;
  };
  struct LiveBlock {
    std::vector<BlockUse> uses;
    std::vector<StreamId> marks;
    CallId owner_tick = 0;  // of the allocating share, at the allocation
  };
  struct Pool {
    std::map<StreamId, PendingUses> streams;
    // With threads: the uses that the owner had waited for. Whichever thread gets the block, what
    // it then gives the owner comes after them.
    std::map<StreamId, PendingUses> awaited;
    std::vector<PendingUse> unjudged;  // since the last allocation
  };

  bool is_freed(BufferId buffer) const {
    return buffer < freed_by_.size() && freed_by_[buffer] != kNone;
  }
  Pool& pool_of(BufferId block);
  bool follows_allocation(CallId call, Clock clock, BufferId block) const;
  bool has_waited(StreamId original, const Call& release, CallId use, const Clocks& clocks) const;
  void release(CallId call, const Clocks& clocks);
  MemoryRange range_of(std::uint32_t access) const;

  const Program* program_;
  RankFindings* findings_;
  const PairWatch* watch_;
  std::unordered_map<BufferId, LiveBlock> live_;
  std::vector<CallId> freed_by_;  // for each buffer
  std::map<StreamId, Pool> pools_;
};

}  // namespace streamproof
