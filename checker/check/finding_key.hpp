#pragma once

#include <compare>

#include "model/finding.hpp"

namespace streamproof {

// There is one finding for each of these, however many runs and ranks show it.
struct FindingKey {
  FindingKind kind = FindingKind::WriteAfterRead;
  StatementId earlier = 0;
  StatementId later = 0;

  auto operator<=>(const FindingKey&) const = default;
};

FindingKey key_of(const Schedule& run, const Finding& finding);

// Makes one finding of those of a run that share a key: the lowest rank's first, with their count.
std::vector<Finding> fold_repeats(const Schedule& run, std::vector<Finding> findings);

}  // namespace streamproof
