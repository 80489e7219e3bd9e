// Why each wait is there, what it costs, and whether a weaker one would do. Every answer comes from
// checking the input again without it.
#pragma once

#include <optional>
#include <vector>

#include "checker/audit/waits.hpp"

namespace streamproof::audit {

enum class Need : std::uint8_t {
  Needed,
  Redundant,  // it adds no ordering
  Unneeded,   // it does, but nothing depends on it alone
  NeverRuns,
  // The rest are unknown.
  Masked,  // no new finding without it, but the input's errors or unseen parts could hide one
  FlowStyle,
  OutOfBudget,
  Timer,
  OrdersHost,  // the script may rely on it in ways that a recording does not show
};

// The wait goes, and these come.
struct Suggestion {
  std::vector<fix::EditDescription> instructions;
  bool in_place = false;
  // For each change of several: the finding that appears if that one is left out.
  std::vector<std::pair<fix::EditDescription, Finding>> reasons;
  fix::Usages usages;
  std::vector<std::size_t> excludes;  // the waits whose suggestions are unsafe with this one
};

struct WaitAudit {
  Wait wait;
  Need need = Need::OutOfBudget;
  std::vector<fix::TrialError> findings;  // that appear without it
  fix::Usages without;                    // empty if that is unknown
  // Whether a result is handed over across it, so that no other use of memory could spare it.
  bool carries_data = false;
  bool costs_overlap = false;  // notably, and not just by waiting for data
  std::optional<Suggestion> suggestion;
};

struct AuditResult {
  std::vector<CheckResult> checks;  // of the input as it is, for each combination
  fix::Usages usages;
  std::vector<WaitAudit> entries;

  // Suggestions that were checked all at once, taken in the order of what they gain.
  std::vector<std::size_t> together;
  fix::Usages together_usages;
  bool has_errors = false;  // the input itself
  bool complete = true;
};

AuditResult audit_waits(const fix::Editor& editor, const fix::SearchOptions& options = {});

}  // namespace streamproof::audit
