#include "checker/check/memory/pending_uses.hpp"

namespace streamproof {

void PendingUses::add(const PendingUse& pending_use, StatementId statement) {
  const auto place = static_cast<std::uint32_t>(pending_uses_.size());
  const auto [last, fresh] = last_.try_emplace(statement, place);
  if (!fresh) {
    if (pending_uses_[last->second].use >= pending_use.use) return;
    bounds_[0][last->second].successor = place;
    last->second = place;
  }
  pending_uses_.push_back(pending_use);
  latest_.push_back(std::max(pending_use.use, place == 0 ? 0 : latest_.back()));
  UpperBound bound{pending_use.use, kNone};
  for (std::size_t level = 0;; ++level) {
    if (level == bounds_.size()) bounds_.emplace_back();
    std::vector<UpperBound>& runs = bounds_[level];
    runs.push_back(bound);
    if (runs.size() % 2 == 1) return;
    bound = join(runs[runs.size() - 2], bound);
  }
}

std::size_t PendingUses::released_before(CallId allocation) const {
  const auto before = [&](const PendingUse& left) { return left.release < allocation; };
  if (pending_uses_.empty() || before(pending_uses_.back())) return pending_uses_.size();
  return std::partition_point(pending_uses_.begin(), pending_uses_.end(), before) -
         pending_uses_.begin();
}

}  // namespace streamproof
