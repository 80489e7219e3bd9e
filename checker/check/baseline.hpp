// Holds the results of `check` to a baseline, and writes the next one.
#pragma once

#include <functional>
#include <map>
#include <set>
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

// An entry belongs to the input that it names, so a like race in another input is new. Where that
// input is not among those checked, as after a rename, it serves the first that has its finding.
class BaselineLedger {
 public:
  BaselineLedger(Baseline baseline, const std::set<std::string>& inputs);

  // Takes the findings that the baseline knows out of the result. The verdict stays as it is.
  std::vector<KnownFinding> excuse(const std::string& input, CheckResult& result);

  // Adds entries for the result's errors, and for its warnings if asked, so that all are excused.
  using Summarise = std::function<std::string(const Finding&)>;
  void accept(const std::string& input, const CheckResult& result, bool warnings,
              const Summarise& summarise);

  std::vector<StaleEntry> stale() const;

  // What was excused, with its reasons. Entries that this run could not judge stay, if `exists`
  // says that their input still does.
  Baseline rewritten(const std::function<bool(const std::string&)>& exists) const;

 private:
  struct EntryUse {
    BaselineEntry entry;
    std::string owner;       // one of the inputs, or empty while it has none
    std::uint64_t seen = 0;  // the most that one result used

    bool serves(const std::string& input) const { return owner == input || entry.input.empty(); }
  };

  void lend(const std::string& input, const std::string& key);
  bool judged(const EntryUse& use) const;
  // For each finding, the account that excuses it, or none.
  std::vector<EntryUse*> assign(const std::string& input, const std::vector<Finding>& findings);

  std::multimap<std::string, EntryUse> uses_;  // by fingerprint
  std::set<std::string> unfinished_;           // inputs of which findings may be missing
};

inline constexpr std::string_view kUnreviewedReason = "not reviewed yet";

}  // namespace streamproof
