// The cheapest waits and marks that remove every memory fault of an input.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "checker/fix/trial.hpp"

namespace streamproof::fix {

enum class Status : std::uint8_t {
  NotNeeded,
  Fixed,
  Partial,  // memory faults are fixed, and errors remain that no wait can fix
  NoFix,
  Incomplete,  // a budget ran out, or the input cannot be shown to be safe
};

struct Fix {
  std::vector<EditDescription> instructions;
  Usages usages;
};

// An error that stays.
struct Obstacle {
  enum class Why : std::uint8_t {
    NoMemoryFault,
    WorkAfterFree,
    FlowStyle,     // its statements are not written one to a line
    NothingWorks,  // of what was tried; only the first two are proofs
  };

  Why why = Why::NoMemoryFault;
  TrialError fault;
  bool uncovered = false;  // it shows only once the fix is made, and its lines count the new ones
};

struct FixResult {
  Status status = Status::NotNeeded;
  std::vector<CheckResult> checks;  // of the input as it is, for each combination
  Usages usages;

  std::optional<Fix> fix;
  std::vector<TrialError> fixed;
  std::vector<TextEdit> text_edits;  // the fix, for a spec's text
  std::vector<Fix> alternatives;     // with other kinds of fix, the fastest first
  std::vector<Obstacle> obstacles;
  bool search_ran_out = false;  // before it found any fix
};

FixResult find_fix(const Editor& editor, const SearchOptions& options = {});

// What `check` can afford to find out. The usages are of one combination.
struct QuickFixes {
  Usages usages;
  std::map<std::uint32_t, Fix> by_cause;
  std::map<std::uint32_t, std::vector<TextEdit>> text_edits;  // by cause, for a spec's text
};

// Whether `allowance` pays for a few attempts on a spec with this text, or on a recording.
bool is_worth_a_quick_search(const CheckResult& check, std::string_view text,
                             std::uint64_t allowance);

// The best fix for each cause by itself. The work done is taken off `allowance`.
QuickFixes find_quick_fixes(const Editor& editor, std::uint64_t& allowance);

}  // namespace streamproof::fix
