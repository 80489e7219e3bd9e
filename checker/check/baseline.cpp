#include "checker/check/baseline.hpp"

#include <algorithm>

namespace streamproof {

BaselineLedger::BaselineLedger(Baseline baseline, const std::set<std::string>& inputs) {
  for (BaselineEntry& entry : baseline) {
    std::string owner = inputs.contains(entry.input) ? entry.input : std::string();
    std::string key = entry.fingerprint;
    uses_.emplace(std::move(key), EntryUse{std::move(entry), std::move(owner)});
  }
}

// An input with an entry of its own takes no other's, or its second race would pass as known.
void BaselineLedger::lend(const std::string& input, const std::string& key) {
  const auto file_name = [](const std::string& path) { return path.substr(path.rfind('/') + 1); };
  const auto [first, last] = uses_.equal_range(key);
  const std::string* lender = nullptr;
  for (auto at = first; at != last; ++at) {
    const EntryUse& use = at->second;
    if (use.serves(input)) return;
    if (!use.owner.empty()) continue;
    if (lender == nullptr || file_name(use.entry.input) == file_name(input)) {
      lender = &use.entry.input;
    }
  }
  for (auto at = first; at != last && lender != nullptr; ++at) {
    if (at->second.entry.input == *lender) at->second.owner = input;
  }
}

std::vector<BaselineLedger::EntryUse*> BaselineLedger::assign(
    const std::string& input, const std::vector<Finding>& findings) {
  std::map<EntryUse*, std::uint64_t> used;
  std::vector<EntryUse*> assigned(findings.size());
  for (std::size_t f = 0; f < findings.size(); ++f) {
    const std::string key = fingerprint(findings[f]);
    lend(input, key);
    for (auto [at, last] = uses_.equal_range(key); at != last; ++at) {
      EntryUse& use = at->second;
      if (!use.serves(input) || used[&use] == use.entry.count) continue;
      use.seen = std::max(use.seen, ++used[&use]);
      assigned[f] = &use;
      break;
    }
  }
  return assigned;
}

std::vector<KnownFinding> BaselineLedger::excuse(const std::string& input, CheckResult& result) {
  if (!is_complete(result)) unfinished_.insert(input);
  const std::vector<EntryUse*> assigned = assign(input, result.findings);
  std::vector<KnownFinding> known;
  std::vector<Finding> unknown;
  for (std::size_t f = 0; f < assigned.size(); ++f) {
    if (assigned[f] == nullptr) {
      unknown.push_back(std::move(result.findings[f]));
    } else {
      known.push_back({std::move(result.findings[f]), assigned[f]->entry.reason});
    }
  }
  result.findings = std::move(unknown);
  return known;
}

void BaselineLedger::accept(const std::string& input, const CheckResult& result, bool warnings,
                            const Summarise& summarise) {
  const std::vector<EntryUse*> assigned = assign(input, result.findings);
  std::map<std::string, EntryUse*> added;
  for (std::size_t f = 0; f < assigned.size(); ++f) {
    const Finding& finding = result.findings[f];
    if (assigned[f] != nullptr || (!warnings && !is_error(finding.kind))) continue;
    // A further finding gets an entry of its own: the reason given for the first is not its reason.
    const std::string key = fingerprint(finding);
    EntryUse*& use = added[key];
    if (use == nullptr) {
      BaselineEntry entry{key,
                          0,
                          input,
                          std::string(kUnreviewedReason),
                          std::string(to_string(finding.kind)),
                          summarise(finding)};
      use = &uses_.emplace(key, EntryUse{std::move(entry), input})->second;
    }
    ++use->entry.count;
  }
}

bool BaselineLedger::judged(const EntryUse& use) const {
  return use.entry.input.empty() ? unfinished_.empty() : !unfinished_.contains(use.owner);
}

std::vector<StaleEntry> BaselineLedger::stale() const {
  std::vector<StaleEntry> entries;
  for (const auto& [key, use] : uses_) {
    if (use.seen >= use.entry.count || !judged(use)) continue;
    entries.push_back({use.entry, use.seen, !use.owner.empty() || use.entry.input.empty()});
  }
  return entries;
}

Baseline BaselineLedger::rewritten(const std::function<bool(const std::string&)>& exists) const {
  Baseline baseline;
  for (const auto& [key, use] : uses_) {
    BaselineEntry entry = use.entry;
    if (use.owner != entry.input && exists(entry.input)) baseline.push_back(entry);
    entry.input = use.owner;
    if (judged(use)) entry.count = use.seen;
    if (entry.count > 0) baseline.push_back(std::move(entry));
  }
  std::stable_sort(
      baseline.begin(), baseline.end(),
      [](const BaselineEntry& a, const BaselineEntry& b) { return a.input < b.input; });
  return baseline;
}

}  // namespace streamproof
