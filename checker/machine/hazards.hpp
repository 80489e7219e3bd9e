// Races and use-after-free, seen as they happen: work is about to be performed, and conflicting
// work that was issued after it has been performed already.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "checker/budget.hpp"
#include "checker/machine/allocator.hpp"
#include "model/finding.hpp"

namespace streamproof::explorer {

struct Race {
  FindingKind kind = FindingKind::WriteAfterRead;
  MemoryRange range;
};

// Whether the two overlap in one buffer, one of them writing.
std::optional<Race> conflict(std::span<const Access> earlier, std::span<const Access> later);

class HazardFinder {
 public:
  HazardFinder(const MachineLayout& layout, Budget& budget);

  void observe(const Machine& machine, TaskId open);

  // Observes each task in the run that holds it back for as long as anything else can move. What
  // can overtake it in any run does so in that one, so this finds every hazard.
  void probe();

  std::vector<Finding> findings(const std::shared_ptr<const Schedule>& run) const;

  // In each other lane, the last task that was seen to race with this one.
  const std::vector<TaskId>& racers(TaskId task) const { return racers_[task]; }

  // Whether some run that keeps conflicting work in issue order has a use-after-free.
  bool frees_early_in_issue_order() const;

 private:
  // One finding on one rank.
  struct RankHazard {
    CallId earlier = 0;
    CallId later = kNone;
    MemoryRange range;
    BufferId reused_by = kNone;
    std::set<CallId> all_later;
  };
  using Key = std::tuple<FindingKind, StatementId, StatementId, RankId>;

  template <class Visit>
  void for_each_overtaker(const Machine& machine, TaskId open, Visit visit) const;
  bool would_overtake(const Machine& machine, const Machine& finished, TaskId open) const;
  void note(FindingKind kind, TaskId earlier, TaskId later, MemoryRange range, BufferId reused_by);
  void note_racer(TaskId task, TaskId racer);

  const MachineLayout& layout_;
  Budget& budget_;
  Allocator allocator_;
  std::map<Key, RankHazard> hazards_;
  std::vector<std::vector<TaskId>> racers_;
  std::set<TaskId> outlived_;  // the earlier task of each use-after-free
};

}  // namespace streamproof::explorer
