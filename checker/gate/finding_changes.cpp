#include "checker/gate/finding_changes.hpp"

#include <map>
#include <string>

namespace streamproof {
namespace {

std::string fingerprint_and_source(const Finding& finding) {
  std::string key = fingerprint(finding);
  for (const Operation& op : finding.ops) {
    const Schedule& run = *finding.run;
    const StatementId statement = run.call(op).statement;
    key.append("\n").append(run.text(run.symbols->statement(statement).text));
  }
  return key;
}

struct Revised {
  const std::vector<Finding>& findings;
  std::vector<bool> paired = std::vector<bool>(findings.size());
};

void pair_findings(Revised& before, Revised& after, std::string (*key)(const Finding&)) {
  std::multimap<std::string, std::size_t> open;
  for (std::size_t f = 0; f < before.findings.size(); ++f) {
    if (!before.paired[f]) open.emplace(key(before.findings[f]), f);
  }
  for (std::size_t f = 0; f < after.findings.size() && !open.empty(); ++f) {
    if (after.paired[f]) continue;
    const std::string wanted = key(after.findings[f]);
    const auto match = open.lower_bound(wanted);
    if (match == open.end() || match->first != wanted) continue;
    before.paired[match->second] = true;
    after.paired[f] = true;
    open.erase(match);
  }
}

}  // namespace

FindingChanges compare_findings(const std::vector<Finding>& before,
                                const std::vector<Finding>& after) {
  Revised old_side{before};
  Revised new_side{after};
  // The source text changes no count. It only tells which of two like findings is the new one.
  pair_findings(old_side, new_side, fingerprint_and_source);
  pair_findings(old_side, new_side, fingerprint);

  FindingChanges changes;
  for (std::size_t f = 0; f < after.size(); ++f) {
    (new_side.paired[f] ? changes.kept : changes.added).push_back(after[f]);
  }
  for (std::size_t f = 0; f < before.size(); ++f) {
    if (!old_side.paired[f]) changes.fixed.push_back(before[f]);
  }
  return changes;
}

}  // namespace streamproof
