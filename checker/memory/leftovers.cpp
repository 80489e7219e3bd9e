#include "checker/memory/leftovers.hpp"

namespace streamproof {

void Leftovers::add(const Leftover& leftover, StatementId statement) {
  const auto place = static_cast<std::uint32_t>(leftovers_.size());
  const auto [last, fresh] = last_.try_emplace(statement, place);
  if (!fresh) {
    if (leftovers_[last->second].use >= leftover.use) return;
    bounds_[0][last->second].successor = place;
    last->second = place;
  }
  leftovers_.push_back(leftover);
  notes_.push_back({statement, std::max(leftover.use, place == 0 ? 0 : notes_.back().latest)});
  Bound bound{leftover.use, kNone};
  for (std::size_t level = 0;; ++level) {
    if (level == bounds_.size()) bounds_.emplace_back();
    std::vector<Bound>& runs = bounds_[level];
    runs.push_back(bound);
    if (runs.size() % 2 == 1) return;
    bound = join(runs[runs.size() - 2], bound);
  }
}

std::size_t Leftovers::released_before(CallId allocation) const {
  const auto before = [&](const Leftover& left) { return left.release < allocation; };
  if (leftovers_.empty() || before(leftovers_.back())) return leftovers_.size();
  return std::partition_point(leftovers_.begin(), leftovers_.end(), before) - leftovers_.begin();
}

}  // namespace streamproof
