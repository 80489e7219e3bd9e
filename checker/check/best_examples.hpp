#pragma once

#include <map>
#include <tuple>
#include <utility>

#include "checker/check/finding_key.hpp"

namespace streamproof {

// Of the runs that show a finding, keeps the one in which it is certain, on the lowest rank, and
// there as frequent as in any.
class BestExamples {
 public:
  void offer(const Schedule& run, Finding finding) {
    const auto [kept, fresh] = findings_.try_emplace(key_of(run, finding));
    if (fresh || weakness(finding) < weakness(kept->second)) kept->second = std::move(finding);
  }

  std::map<FindingKey, Finding> take() { return std::move(findings_); }

 private:
  static std::tuple<bool, RankId, std::uint64_t> weakness(const Finding& finding) {
    return {finding.hang && !finding.hang->certain, finding.rank, ~finding.count};
  }

  std::map<FindingKey, Finding> findings_;
};

}  // namespace streamproof
