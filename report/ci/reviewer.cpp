#include "report/ci/reviewer.hpp"

#include <set>

#include <fmt/core.h>

#include "report/baseline_report.hpp"
#include "report/ci/finding_annotation.hpp"
#include "report/gate_report.hpp"
#include "report/text/check_report.hpp"
#include "report/text/error_text.hpp"
#include "report/text/test_report.hpp"

namespace streamproof::report {
namespace {

using AnnotationLevel = Annotation::Level;
using ReviewOutcome = ReviewedResult::Outcome;

std::string why_incomplete(const CheckResult& result) {
  return "this is not proved safe: " +
         (result.exhaustive ? "the input cannot show every fault" : unfinished_note(result));
}

ReviewOutcome reviewed_outcome(GateOutcome outcome) {
  return outcome == GateOutcome::Pass   ? ReviewOutcome::Pass
         : outcome == GateOutcome::Fail ? ReviewOutcome::Fail
                                        : ReviewOutcome::Incomplete;
}

}  // namespace

Reviewer::Reviewer(std::string command, std::string version)
    : review_{std::move(command), std::move(version)} {}

Annotation Reviewer::about_input(const std::string& input, std::string rule, AnnotationLevel level,
                                 std::string headline) {
  Annotation annotation{rule, level, std::move(headline)};
  annotation.mentions.push_back(
      {input.empty() ? RepositoryFile() : repository_.locate(input, input)});
  annotation.fingerprint = std::move(rule);
  return annotation;
}

void Reviewer::add_caveats(ReviewedResult& reviewed, const CheckResult& result) {
  for (const Caveat& caveat : result.caveats) {
    reviewed.annotations.push_back(
        about_input(reviewed.heading.input, "caveat", AnnotationLevel::Warning, caveat.text));
  }
}

void Reviewer::add_check(const Heading& heading, const CheckResult& result,
                         const std::vector<KnownFinding>& known, const AdviceByCause& advice,
                         bool strict) {
  ReviewedResult reviewed{heading};
  reviewed.text = known_text(known, Style()) + check_text(heading, result, Style(), advice);
  std::set<std::uint32_t> advised;
  for (const Finding& finding : result.findings) {
    const auto found = advice.find(finding.cause);
    Advice own = found == advice.end() ? Advice() : found->second;
    // The notes are of a cause's first finding, and its fix must be applied only once.
    if (!advised.insert(finding.cause).second) own = {.help = own.help};
    Annotation annotation = annotate_finding(finding, own, heading.input, repository_);
    if (strict) annotation.level = AnnotationLevel::Error;
    if (annotation.level == AnnotationLevel::Error) reviewed.outcome = ReviewOutcome::Fail;
    reviewed.annotations.push_back(std::move(annotation));
  }
  for (const auto& [finding, reason] : known) {
    reviewed.annotations.push_back(annotate_finding(finding, {}, heading.input, repository_));
    reviewed.annotations.back().excuse = reason;
  }
  if (!is_complete(result)) {
    reviewed.outcome = std::max(reviewed.outcome, ReviewOutcome::Incomplete);
    reviewed.annotations.push_back(
        about_input(heading.input, "incomplete", AnnotationLevel::Error, why_incomplete(result)));
  }
  add_caveats(reviewed, result);
  review_.results.push_back(std::move(reviewed));
}

void Reviewer::add_stale(const std::vector<StaleEntry>& stale, const std::string& baseline) {
  for (const StaleEntry& one : stale) {
    Annotation aside = about_input(baseline, "stale-baseline", AnnotationLevel::Note,
                                   "baseline entry " + stale_words(one));
    aside.fingerprint += "-" + one.entry.fingerprint;
    if (!one.entry.summary.empty()) aside.notes.push_back(one.entry.summary);
    review_.asides.push_back(std::move(aside));
  }
}

void Reviewer::add_gate_remarks(ReviewedResult& reviewed, const GateEntry& entry,
                                const GateReport& report) {
  const Judgement& judgement = entry.judgement;
  const std::string& input = entry.heading.input;
  for (const GateRemark& remark : gate_remarks(entry, report.options)) {
    if (remark.rule.empty()) continue;
    const bool fails = remark.level == GateRemark::Level::Error || remark.rule == "incomplete";
    Annotation annotation =
        about_input(input, std::string(remark.rule),
                    fails ? AnnotationLevel::Error : AnnotationLevel::Warning, remark.text);
    if ((remark.rule == "lost-overlap" || remark.rule == "slowdown") && !judgement.blamed.empty()) {
      annotation.mentions.clear();
      for (const CallRef wait : judgement.blamed) {
        for (Mention& mention : mentions_of(*judgement.after.run, {wait.rank, wait.call},
                                            "a wait that costs it", input, repository_)) {
          annotation.mentions.push_back(std::move(mention));
        }
      }
      anchor_mentions(annotation.mentions, input, repository_);
      annotation.notes.push_back("here: " + blame_title(judgement));
    }
    reviewed.annotations.push_back(std::move(annotation));
  }
}

void Reviewer::add_gate(const GateReport& report) {
  for (const GateEntry& entry : report.entries) {
    const Judgement& judgement = entry.judgement;
    ReviewedResult reviewed{entry.heading, reviewed_outcome(judgement.outcome)};
    reviewed.text = gate_entry_text(entry, report.options, Style());
    const auto add = [&](const std::vector<Finding>& findings, Annotation::Age age) {
      for (const Finding& finding : findings) {
        reviewed.annotations.push_back(
            annotate_finding(finding, {}, entry.heading.input, repository_));
        reviewed.annotations.back().age = age;
      }
    };
    add(judgement.findings.added, Annotation::Age::New);
    add(judgement.findings.kept, Annotation::Age::Unchanged);
    add_gate_remarks(reviewed, entry, report);
    add_caveats(reviewed, judgement.after.check);
    review_.results.push_back(std::move(reviewed));
  }
  for (const Heading& heading : report.deleted) {
    review_.asides.push_back(about_input(heading.input, "not-compared", AnnotationLevel::Warning,
                                         "the change deletes " + to_string(heading)));
  }
}

void Reviewer::add_trial(const std::string& input, const Trial& trial) {
  ReviewedResult reviewed{{input, trial.settings}};
  reviewed.text = trial_text(input, trial, Style());
  if (trial.outcome != Trial::Outcome::Passed) {
    const bool failed = trial.outcome == Trial::Outcome::Failed;
    reviewed.outcome = failed ? ReviewOutcome::Fail : ReviewOutcome::Incomplete;
    Annotation annotation = about_input(input, failed ? "expectation" : "incomplete",
                                        AnnotationLevel::Error, trial_difference(trial));
    annotation.mentions.front().line = trial.expect.where.line;
    if (!is_complete(trial.result)) annotation.notes.push_back(why_incomplete(trial.result));
    reviewed.annotations.push_back(std::move(annotation));
    const std::vector<FindingKind>& expected = trial.expect.kinds;
    for (const Finding& finding : trial.result.findings) {
      if (std::find(expected.begin(), expected.end(), finding.kind) != expected.end()) continue;
      reviewed.annotations.push_back(annotate_finding(finding, {}, input, repository_));
    }
  }
  add_caveats(reviewed, trial.result);
  review_.results.push_back(std::move(reviewed));
}

void Reviewer::add_refusal(const InputError& error) {
  const Location& where = error.where();
  Annotation annotation =
      about_input(where.file, "bad-input", AnnotationLevel::Error, error.what());
  annotation.mentions.front().line = where.line;
  annotation.mentions.front().column = where.column;
  annotation.help = error.help();
  ReviewedResult reviewed{{where.file.empty() ? "streamproof" : where.file},
                          ReviewOutcome::Refused};
  reviewed.annotations.push_back(std::move(annotation));
  reviewed.text = error_text(error, Style());
  review_.results.push_back(std::move(reviewed));
}

}  // namespace streamproof::report
