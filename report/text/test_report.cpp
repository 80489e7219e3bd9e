#include "report/text/test_report.hpp"

#include <set>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "report/describe.hpp"
#include "report/text/check_report.hpp"

namespace streamproof::report {
namespace {

std::vector<std::string> expected_names(const Trial& trial) {
  std::vector<std::string> names;
  for (const FindingKind kind : trial.expect.kinds) names.emplace_back(to_string(kind));
  if (names.empty()) names.emplace_back("safe");
  return names;
}

std::string found_names(const CheckResult& result) {
  std::set<FindingKind> kinds;
  for (const Finding& finding : result.findings) kinds.insert(finding.kind);
  std::vector<std::string> names;
  names.reserve(kinds.size());
  for (const FindingKind kind : kinds) names.emplace_back(to_string(kind));
  return names.empty() ? "nothing" : join(names, ", ");
}

}  // namespace

std::string trial_difference(const Trial& trial) {
  return fmt::format("expects {}, but the check found {}", join(expected_names(trial), ", "),
                     found_names(trial.result));
}

std::string trial_text(const std::string& input, const Trial& trial, const Style& style) {
  const Heading heading{input, trial.settings};
  const std::string what = printable(to_string(heading));
  const std::string expected = join(expected_names(trial), ", ");
  if (trial.outcome == Trial::Outcome::Passed)
    return fmt::format("{}   {}: {}\n", style(Tone::Good, "ok"), what, expected);
  const bool failed = trial.outcome == Trial::Outcome::Failed;
  return fmt::format("{} {}: line {} {}\n\n{}\n",
                     failed ? style(Tone::Error, "FAIL") : style(Tone::Warning, "UNDECIDED"), what,
                     trial.expect.where.line, trial_difference(trial),
                     check_text(heading, trial.result, style));
}

Json trial_json(const std::string& input, const Trial& trial) {
  Json json = check_json({input, trial.settings}, trial.result);
  json["expect"] = expected_names(trial);
  json["passed"] = trial.outcome == Trial::Outcome::Passed;
  return json;
}

std::string trial_summary(const TrialCounts& counts) {
  const auto& [passed, failed, undecided] = counts;
  return fmt::format("{} passed, {} failed{}\n", passed, failed,
                     undecided > 0 ? fmt::format(", {} undecided", undecided) : "");
}

}  // namespace streamproof::report
