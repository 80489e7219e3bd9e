// Checks and times an input with some changes made, and keeps count of the work that this takes.
#pragma once

#include <compare>
#include <memory>
#include <optional>
#include <vector>

#include "checker/fix/editor.hpp"
#include "checker/simulate/usage.hpp"

namespace streamproof::fix {

// Names a finding in a way that edits do not change.
struct FaultKey {
  std::size_t combination = 0;
  FindingKind kind = FindingKind::WriteAfterRead;
  SiteId earlier = kNone;
  SiteId later = kNone;

  auto operator<=>(const FaultKey&) const = default;
};

struct TrialError {
  FaultKey key;
  Finding finding;
  std::uint64_t example = 0;  // differs if the finding's count, or the pair that shows it, does
};

// For each combination of the sweep; none where the run hangs.
using Usages = std::vector<std::optional<Usage>>;

struct Trial {
  std::vector<Change> changes;
  std::shared_ptr<const EditedInput> revision;
  std::vector<Examination> examinations;  // for each combination
  std::vector<TrialError> errors;         // in the order of the combinations, as `check` has them
  Usages usages;
  bool exhaustive = true;
  Nanoseconds time = 0;        // the step times, added up
  Nanoseconds other_time = 0;  // the same, of the runs that choose otherwise
  std::uint32_t unrecorded_events = 0;

  const TrialError* find(const FaultKey& key) const;
  std::vector<CheckResult> checks() const;
  bool has_caveat_against_safety() const;
  bool is_safe() const { return exhaustive && errors.empty() && !has_caveat_against_safety(); }
};

// In the units of a Budget.
std::uint64_t work_of(const CheckResult& check);
std::uint64_t work_of_parsing(std::string_view text);

struct SearchOptions {
  CheckOptions check;
  std::optional<std::uint64_t> budget;  // of work, for all the attempts together
};

class TrialRunner {
 public:
  // Tries the unedited input at once, and throws its InputError if it has one.
  TrialRunner(const Editor& editor, const CheckOptions& options);

  const Editor& editor() const { return *editor_; }
  const Trial& original() const { return original_; }

  // None if the changes do not make a valid input, or if they leave `target` just as it is.
  std::optional<Trial> attempt(std::vector<Change> changes, const TrialError* target = nullptr);

  // `wanted`, or if that is none, a few seconds' worth and at least `trials` attempts.
  std::uint64_t budget(std::optional<std::uint64_t> wanted, std::uint64_t trials) const;
  std::uint64_t spent() const { return work_.used(); }
  std::uint64_t trial_cost() const { return trial_cost_; }  // of the original

 private:
  std::optional<Trial> run(std::vector<Change> changes, const TrialError* target,
                           const CheckOptions& options);
  std::vector<TrialError> examine(Trial& trial, std::size_t combination,
                                  const CheckOptions& options);
  void time(Trial& trial, std::size_t combination);

  const Editor* editor_;
  CheckOptions options_;
  Budget work_;  // with no end, since each search sets its own
  std::uint64_t trial_cost_ = 0;
  Trial original_;
};

}  // namespace streamproof::fix
