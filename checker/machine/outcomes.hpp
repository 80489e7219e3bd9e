// Compares corrupt runs with the reference run, and keeps the first distinct outcomes.
#pragma once

#include <unordered_set>

#include "checker/machine/outcome.hpp"
#include "checker/machine/values.hpp"

namespace streamproof::explorer {

// One run's memory, and the terms in it.
struct RunData {
  RunData(const Exchanges& exchanges, const Stamps& run, Budget& budget)
      : stamps(run), values(exchanges, run, budget) {}

  const Stamps& stamps;
  Values values;
};

class Outcomes {
 public:
  bool full() const { return list_.size() == kMostOutcomes; }
  const std::vector<Outcome>& list() const { return list_; }

  // The two may be runs of a copy of `run` with the overlay's blocks laid over each other.
  void add(const std::shared_ptr<const Schedule>& run, RunData& corrupt, RunData& reference,
           std::optional<Overlay> overlay = {});
  void add_poison(const Finding& work_after_free);

 private:
  std::vector<Outcome> list_;
  std::unordered_set<std::uint64_t> seen_;
};

}  // namespace streamproof::explorer
