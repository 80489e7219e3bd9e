#include "report/ci/reviewer.hpp"

#include <fmt/core.h>

#include "api/diagnostics/describe.hpp"
#include "report/ci/finding_annotation.hpp"
#include "report/text/text.hpp"
#include "report/words/check_words.hpp"
#include "report/words/gate_words.hpp"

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

void Reviewer::add(const CheckReport& report) {
  const Heading& heading = report.input.heading;
  const CheckResult& result = report.result;
  ReviewedResult reviewed{heading};
  reviewed.text = to_text(report, Style());
  for (const Diagnostic& diagnostic : report.diagnostics) {
    Annotation annotation = annotate(diagnostic, heading.input, repository_);
    if (report.strict) annotation.level = AnnotationLevel::Error;
    if (annotation.level == AnnotationLevel::Error) reviewed.outcome = ReviewOutcome::Fail;
    reviewed.annotations.push_back(std::move(annotation));
  }
  for (const auto& [finding, reason] : report.known) {
    reviewed.annotations.push_back(annotate(diagnostic_of(finding), heading.input, repository_));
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

void Reviewer::add(const BaselineReport& report) {
  for (const StaleEntry& one : report.stale) {
    Annotation aside = about_input(report.path, "stale-baseline", AnnotationLevel::Note,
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
        const Place place =
            describe_place(*judgement.after.run, {wait.rank, wait.call}, "a wait that costs it");
        for (Mention& mention : mentions_of(place, input, repository_)) {
          annotation.mentions.push_back(std::move(mention));
        }
      }
      anchor_mentions(annotation.mentions, input, repository_);
      annotation.notes.push_back("here: " + blame_title(judgement));
    }
    reviewed.annotations.push_back(std::move(annotation));
  }
}

void Reviewer::add(const GateReport& report) {
  for (const GateEntry& entry : report.entries) {
    const Judgement& judgement = entry.judgement;
    ReviewedResult reviewed{entry.heading, reviewed_outcome(judgement.outcome)};
    reviewed.text = gate_entry_text(entry, report.options, Style());
    const auto add_all = [&](const std::vector<Finding>& findings, Annotation::Age age) {
      for (const Finding& finding : findings) {
        reviewed.annotations.push_back(
            annotate(diagnostic_of(finding), entry.heading.input, repository_));
        reviewed.annotations.back().age = age;
      }
    };
    add_all(judgement.findings.added, Annotation::Age::New);
    add_all(judgement.findings.kept, Annotation::Age::Unchanged);
    add_gate_remarks(reviewed, entry, report);
    add_caveats(reviewed, judgement.after.check);
    review_.results.push_back(std::move(reviewed));
  }
  for (const Heading& heading : report.deleted) {
    review_.asides.push_back(about_input(heading.input, "not-compared", AnnotationLevel::Warning,
                                         "the change deletes " + to_string(heading)));
  }
}

void Reviewer::add(const TestReport& report) {
  const std::string& input = report.heading.input;
  const Trial& trial = report.trial;
  ReviewedResult reviewed{report.heading};
  reviewed.text = to_text(report, Style());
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
      reviewed.annotations.push_back(annotate(diagnostic_of(finding), input, repository_));
    }
  }
  add_caveats(reviewed, trial.result);
  review_.results.push_back(std::move(reviewed));
}

void Reviewer::add(const InputError& error) {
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
