#include "checker/gate/finding_changes.hpp"

#include <map>
#include <string>

#include "checker/check/occurrences/known.hpp"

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

FindingChanges compare_findings(const CheckResult& before, const CheckResult& after) {
  const bool by_occurrence = !before.sites.empty() && !after.sites.empty();
  const auto is_whole = [&](const Finding& finding) {
    return !by_occurrence || finding.occurrences.empty();
  };
  Revised old_side{before.findings};
  Revised new_side{after.findings};
  // The source text changes no count. It only tells which of two like findings is the new one.
  pair_findings(old_side, new_side, fingerprint_and_source);
  pair_findings(old_side, new_side, fingerprint);

  KnownOccurrences known(after.sites);
  std::vector<std::size_t> holders;  // for each known occurrence
  for (std::size_t f = 0; f < before.findings.size(); ++f) {
    if (is_whole(before.findings[f])) continue;
    old_side.paired[f] = false;
    for (const Occurrence& occurrence : before.findings[f].occurrences) {
      known.add(before.findings[f].kind, occurrence.key);
      holders.push_back(f);
    }
  }
  FindingChanges changes;
  for (std::size_t f = 0; f < after.findings.size(); ++f) {
    const Finding& finding = after.findings[f];
    if (is_whole(finding)) {
      (new_side.paired[f] ? changes.kept : changes.added).push_back(finding);
      continue;
    }
    std::vector<Occurrence> added;
    std::vector<Occurrence> kept;
    for (Occurrence occurrence : finding.occurrences) {
      const auto match = known.find(finding.kind, occurrence.key);
      if (match) old_side.paired[holders[match->known]] = true;
      occurrence.spread = match && !match->covers;
      (match && match->covers ? kept : added).push_back(std::move(occurrence));
    }
    if (!added.empty()) changes.added.push_back(narrowed(finding, std::move(added)));
    if (!kept.empty()) changes.kept.push_back(narrowed(finding, std::move(kept)));
  }
  for (std::size_t f = 0; f < before.findings.size(); ++f) {
    if (!old_side.paired[f]) changes.fixed.push_back(before.findings[f]);
  }
  return changes;
}

}  // namespace streamproof
