// What one stream may still be doing to the blocks that have gone back to one pool.
#pragma once

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "model/schedule/ids.hpp"

namespace streamproof {

class PendingUses {
 public:
  // An access to a released block that nothing had covered by then.
  struct PendingUse {
    CallId release = 0;
    CallId use = 0;
    std::uint32_t access = 0;
  };

  // In the order of their releases. One is dropped if its statement has a later use here already.
  void add(const PendingUse& pending_use, StatementId statement);
  const std::vector<PendingUse>& all() const { return pending_uses_; }

  // Visits each statement's latest use of a block that was released before `allocation`, if that
  // use is at or after `since`.
  template <class Visit>
  void for_each_latest(CallId allocation, CallId since, Visit visit) {
    const std::size_t end = released_before(allocation);
    std::size_t level = 0;
    for (std::size_t runs = end; runs > 0 && latest_[(runs << level) - 1] >= since;
         runs /= 2, ++level) {
      if (runs % 2 == 1) search(level, runs - 1, end, since, visit);
    }
  }

 private:
  // Upper bounds for a run of pending uses, whose length is a power of two.
  struct UpperBound {
    CallId use;
    std::uint32_t successor;  // the place of the same statement's next pending use, or kNone
  };

  static UpperBound join(UpperBound a, UpperBound b) {
    return {std::max(a.use, b.use), std::max(a.successor, b.successor)};
  }

  std::size_t released_before(CallId allocation) const;

  // A new successor is told only to its leaf. The bounds above are tightened by the next search.
  template <class Visit>
  void search(std::size_t level, std::size_t at, std::size_t end, CallId since, Visit& visit) {
    UpperBound& bound = bounds_[level][at];
    if (bound.use < since || bound.successor < end) return;
    if (level == 0) return visit(pending_uses_[at]);
    search(level - 1, 2 * at, end, since, visit);
    search(level - 1, 2 * at + 1, end, since, visit);
    bound = join(bounds_[level - 1][2 * at], bounds_[level - 1][2 * at + 1]);
  }

  std::vector<PendingUse> pending_uses_;
  std::vector<CallId> latest_;                   // for each place, of all the uses up to there
  std::vector<std::vector<UpperBound>> bounds_;  // for each level, its whole runs
  std::unordered_map<StatementId, std::uint32_t> last_;
};

}  // namespace streamproof
