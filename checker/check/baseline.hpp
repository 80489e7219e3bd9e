// Holds the results of `check` to a baseline, and writes the next one.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "checker/check/check.hpp"
#include "model/baseline.hpp"

namespace streamproof {

struct KnownFinding {
  Finding finding;
  std::string reason;
};

// An entry that excuses more findings than any result had.
struct StaleEntry {
  BaselineEntry entry;
  std::uint64_t seen = 0;
  bool input_checked = true;
};

// What a result is about.
struct BaselineSubject {
  std::string input;
  BaselineSettings settings;
  BaselineSettings defaults;  // for every name that could be set
  bool pinned = false;        // by `--set`, so that the input's other settings may not be checked
};

// An entry belongs to the input and the settings that it names, so a like race elsewhere is new.
// Where its input is gone, as after a rename, it serves the first that has its finding.
class BaselineLedger {
 public:
  BaselineLedger(Baseline baseline, const std::function<bool(const std::string&)>& exists);

  // Takes the findings that the baseline knows out of the result. The verdict stays as it is.
  std::vector<KnownFinding> excuse(const BaselineSubject& subject, CheckResult& result);

  // The same, but the other errors get entries too, and so do the warnings if asked.
  using Summarise = std::function<std::string(const Finding&)>;
  std::vector<KnownFinding> accept(const BaselineSubject& subject, CheckResult& result,
                                   bool warnings, const Summarise& summarise);

  std::vector<StaleEntry> stale() const;

  // What was accepted, with its reasons, and the entries that this run could not judge.
  Baseline rewritten() const;

 private:
  struct EntryUse {
    BaselineEntry entry;
    std::string owner;        // the input that it serves; empty while its own is gone
    std::uint64_t seen = 0;   // the most that one result used
    bool checked = false;     // a result was its to serve
    bool unfinished = false;  // and findings may be missing from one
    bool pinned = false;      // as its subject was
  };
  struct Assignment {
    Finding finding;  // or the part of it that one entry excuses
    EntryUse* use;    // or none
  };

  std::vector<EntryUse*> serving(const BaselineSubject& subject, const CheckResult& result);
  void lend(const BaselineSubject& subject, const CheckResult& result);
  static std::vector<Assignment> assign(const std::vector<EntryUse*>& uses,
                                        const CheckResult& result);
  std::vector<Assignment> settle(const BaselineSubject& subject, const CheckResult& result);

  std::vector<EntryUse> uses_;
  Baseline accepted_;
};

// What two writers make of the baseline `before` together.
Baseline merge_baselines(const Baseline& before, const Baseline& ours, Baseline theirs);

inline constexpr std::string_view kUnreviewedReason = "not reviewed yet";

}  // namespace streamproof
