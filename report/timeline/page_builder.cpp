#include "report/timeline/page_builder.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "report/explanation.hpp"
#include "report/gate_report.hpp"
#include "report/quantities.hpp"
#include "report/replay.hpp"
#include "report/simulate_report.hpp"
#include "report/text/check_report.hpp"
#include "report/timeline/figure_selector.hpp"
#include "report/timeline/figures.hpp"
#include "report/timeline/views.hpp"

namespace streamproof::report::picture {
namespace {

Capacity capacity_of(Medium medium) {
  if (medium == Medium::Html) return {};
  if (medium == Medium::Svg) return {250'000, 500'000, 24, 4, false};
  return {SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX};
}

Severity severity_of(Verdict verdict) {
  return verdict == Verdict::Safe     ? Severity::Good
         : verdict == Verdict::Unsafe ? Severity::Bad
                                      : Severity::Warning;
}

// Both enums list good, unknown and bad, in that order.
template <class Outcome>
Severity severity_of_outcome(Outcome outcome) {
  return std::array{Severity::Good, Severity::Warning, Severity::Bad}.at(
      static_cast<std::size_t>(outcome));
}

template <class Outcome>
Priority priority_of_outcome(Outcome outcome) {
  return std::array{Priority::Fine, Priority::Doubt, Priority::Error}.at(
      static_cast<std::size_t>(outcome));
}

// In the order of the exit codes. A baseline takes findings away, and leaves the verdict.
Priority priority_of(const CheckResult& result, bool strict) {
  const std::vector<Finding>& findings = result.findings;
  if (std::any_of(findings.begin(), findings.end(),
                  [](const Finding& f) { return is_error(f.kind); })) {
    return Priority::Error;
  }
  if (strict && !findings.empty()) return Priority::Strict;
  if (!is_complete(result)) return Priority::Doubt;
  if (result.verdict == Verdict::Unsafe) return Priority::Known;
  return findings.empty() ? Priority::Fine : Priority::Warning;
}

void add_wait_costs(const SimulationReport& timing, StringTable& strings, Figure& figure) {
  constexpr std::size_t kMostWaits = 12;
  const std::vector<WaitCost>& waits = timing.simulation.waits;
  if (waits.empty()) return;
  for (const WaitCost& wait : std::span(waits).first(std::min(waits.size(), kMostWaits))) {
    const OperationView view = describe(*timing.run, {wait.first.rank, wait.first.call});
    const std::string text =
        fmt::format("{} {}, and stalls for {} in {}", view.name,
                    wait.cost ? "costs " + format_duration(*wait.cost) : "has an unknown cost",
                    format_duration(wait.stall), counted(wait.calls, "call"));
    figure.key.push_back({0, legible(text), strings.source(view.site)});
  }
  figure.notes.emplace_back("without a wait, the step would be shorter by its cost, safe or not");
  if (waits.size() > kMostWaits) {
    figure.notes.push_back(fmt::format("not listed: {}, which `--format json` has",
                                       counted(waits.size() - kMostWaits, "more wait")));
  }
}

void add_legible(std::vector<std::string>& notes, const std::vector<std::string>& raw) {
  for (const std::string& note : raw) notes.push_back(legible(note));
}

std::string usage_caption(const Schedule& run, const std::optional<Usage>& usage) {
  if (!usage) return "this run hangs";
  if (run.has_nominal_durations()) {
    return "a recording has no measured durations, so the times show only its shape";
  }
  std::string text = "the step takes " + format_duration(usage->step);
  if (usage->communication == 0) return text;
  return text + fmt::format(", and {} of its communication overlaps compute",
                            format_share(usage->overlap));
}

std::optional<NearestPair> first_firing(const Simulator& simulator, const Timeline& timeline,
                                        const std::vector<Finding>& findings) try {
  if (timeline.ending == Ending::Hung) return std::nullopt;
  for (const auto& pair : RaceTimer(simulator, findings, {}).nearest(timeline)) {
    if (pair && pair->fires()) return pair;
  }
  return std::nullopt;
} catch (const InputError&) {
  return std::nullopt;  // too many pairs to time; each finding still has its own figure
}

}  // namespace

class PageBuilder::Pages {
 public:
  Pages(Medium medium, std::string_view command, bool strict)
      : medium_(medium),
        strict_(strict),
        page_{fmt::format("streamproof {}", command)},
        render_(page_, capacity_of(medium)),
        selector_(page_, capacity_of(medium)) {}

  Medium medium() const { return medium_; }
  Page& page() { return page_; }
  RenderContext& render() { return render_; }
  FigureSelector& selector() { return selector_; }

  void open(const std::string& heading, std::string_view verdict, Severity severity,
            const std::string& summary, const std::vector<Caveat>& caveats) {
    page_.sections.push_back({legible(heading), std::string(verdict), severity, legible(summary)});
    for (const Caveat& caveat : caveats) section().notes.push_back(legible(caveat.text));
  }
  Section& section() { return page_.sections.back(); }

  Priority open_check(const Heading& heading, const CheckResult& result) {
    const Priority priority = priority_of(result, strict_);
    std::string outcome(to_string(result.verdict));
    open(to_string(heading), outcome, severity_of(result.verdict), check_summary(result),
         result.caveats);
    if (priority == Priority::Strict) {
      section().verdict = "fail";
      section().severity = Severity::Bad;
      section().summary =
          fmt::format("--strict fails on warnings; {}, {}", outcome, section().summary);
      outcome = "failed by --strict";
    }
    if (priority == Priority::Known) outcome += " but known to the baseline";
    if (priority == Priority::Warning) outcome += " with warnings";
    selector_.count(priority, outcome);
    return priority;
  }

  // Null if the page has no room for it.
  Figure* add_figure(std::string_view label, Severity severity, std::string_view headline,
                     Priority priority, bool of_run = false) {
    render_.set_priority(priority);
    return selector_.place({std::string(label), severity, legible(headline)}, priority, of_run);
  }

  Priority priority_of_finding(const Finding& finding, std::string_view status) const {
    if (status == "fixed") return Priority::Fine;
    if (!is_error(finding.kind)) return strict_ ? Priority::Strict : Priority::Warning;
    return status == "kept" ? Priority::Known : Priority::Error;
  }

  // `status` goes before the kind: `new`, `fixed`.
  void add_findings(const std::vector<Finding>& findings, std::span<const Finding> all,
                    const AdviceByCause& advice, std::string_view status = {}) {
    Figure* figure = nullptr;
    for (std::size_t f = 0; f < findings.size(); ++f) {
      const Finding& finding = findings[f];
      const bool is_representative = f == 0 || findings[f - 1].cause != finding.cause;
      const Explanation explanation = explain(finding);
      if (!is_representative && !render_.capacity().each_finding) {
        if (figure != nullptr)
          figure->notes.push_back(legible("with the same cause: " + explanation.headline));
        continue;
      }
      const Severity severity = status == "fixed"        ? Severity::Good
                                : is_error(finding.kind) ? Severity::Bad
                                                         : Severity::Warning;
      figure = add_figure(
          fmt::format("{}{}{}", status, status.empty() ? "" : " ", to_string(finding.kind)),
          severity, explanation.headline, priority_of_finding(finding, status));
      if (figure == nullptr) continue;
      const auto known = advice.find(finding.cause);
      add_legible(figure->notes, explanation.notes);
      if (is_representative && known != advice.end())
        add_legible(figure->notes, known->second.notes);
      if (!is_representative)
        figure->notes.emplace_back("it has the same cause as the finding before it");
      for (const std::string& choices : describe_choices(finding)) {
        figure->notes.push_back(legible("choices: " + choices));
      }
      const bool advised = known != advice.end() && !known->second.help.empty();
      if (status != "fixed")
        figure->help = legible(advised ? known->second.help : explanation.help);
      draw_finding(finding, all, render_, *figure);
    }
  }

  // At the schedule's own durations.
  void draw_plain_run(TimedRun timed, const std::vector<Finding>& findings, Figure& figure) try {
    const Simulator simulator(*timed.run);
    const Timeline timeline = simulator.run();
    const bool hung = timeline.ending == Ending::Hung;
    timed.timeline = &timeline;
    timed.firing = first_firing(simulator, timeline, findings);
    timed.findings = findings;
    timed.caption = usage_caption(
        *timed.run, hung ? std::nullopt : std::optional(usage_of(*timed.run, timeline).overall));
    draw_timed_run(timed, render_, figure);
  } catch (const InputError& error) {
    figure.notes.push_back(legible(fmt::format("not drawn: {}", error.what())));
  }

  void add_gate_entry(const GateEntry& entry, const GateOptions& options) {
    const Judgement& judgement = entry.judgement;
    std::vector<std::string> changes;
    for (const auto& [label, before, after, change] : gate_figures(judgement)) {
      if (before == after && changes.size() >= 2) continue;  // the verdict and the step time stay
      changes.push_back(fmt::format("{} {}{}{}", label,
                                    before.empty() || before == after ? "" : before + " → ", after,
                                    change.empty() ? "" : " (" + change + ")"));
    }
    open((entry.old_input.empty() ? "" : entry.old_input + " → ") + to_string(entry.heading),
         to_string(judgement.outcome), severity_of_outcome(judgement.outcome), join(changes, "; "),
         judgement.after.check.caveats);
    std::vector<GateRemark> remarks = gate_remarks(entry, options);
    const bool fails = !remarks.empty() && remarks[0].level == GateRemark::Level::Error;
    const std::string headline = fails              ? remarks[0].text
                                 : judgement.before ? "Before and after, at one scale"
                                                    : "The new input";
    // A change that passes is still what was asked about, so the findings that it keeps leave it
    // be.
    const Priority priority = std::max(priority_of_outcome(judgement.outcome), Priority::Known);
    Figure* figure =
        add_figure("change", fails ? Severity::Bad : Severity::Plain, headline, priority, true);
    if (fails && figure != nullptr) remarks.erase(remarks.begin());
    for (const GateRemark& remark : remarks) section().notes.push_back(legible(remark.text));
    if (figure != nullptr) {
      if (judgement.before) {
        draw_plain_run({judgement.before->run, nullptr, "Before"}, judgement.before->check.findings,
                       *figure);
      }
      TimedRun after{judgement.after.run, nullptr, "After"};
      after.blamed = judgement.blamed;
      if (!after.blamed.empty()) after.blame = blame_title(judgement);
      draw_plain_run(after, judgement.after.check.findings, *figure);
      share_scale(*figure);
    }
    add_findings(judgement.findings.added, judgement.after.check.findings, {}, "new");
    add_findings(judgement.findings.kept, judgement.after.check.findings, {}, "kept");
    if (judgement.before)
      add_findings(judgement.findings.fixed, judgement.before->check.findings, {}, "fixed");
  }

  void draw_replayed(const Replayed& replayed, Figure& figure) {
    const replay::Forcing& forcing = replayed.outcome.forcing;
    if (replayed.finding && !forcing.carried) {
      figure.help = legible(explain(*replayed.finding).help);
      // A replay has one finding of each cause, and the intended order has to mend the others too.
      draw_forced_finding(*replayed.finding, check(replayed.finding->run).findings, render_,
                          figure);
    } else if (forcing.aim == replay::Forcing::Aim::Invert) {
      example::Pair pair{forcing.rank, forcing.earlier, forcing.later};
      if (forcing.placement) {
        pair.freed = forcing.placement->freed;
        pair.reused_by = forcing.placement->later;
      }
      draw_forcing(forcing.run, pair, render_, figure);
    } else {
      draw_plain_run({forcing.run, nullptr, "A simulated run"}, {}, figure);
    }
  }

 private:
  Medium medium_;
  bool strict_;
  Page page_;
  RenderContext render_;
  FigureSelector selector_;
};

std::optional<Medium> medium_of(std::string_view format) {
  if (format == "html") return Medium::Html;
  if (format == "svg") return Medium::Svg;
  return std::nullopt;
}

PageBuilder::PageBuilder(Medium medium, std::string_view command, bool strict)
    : pages_(std::make_unique<Pages>(medium, command, strict)) {}

PageBuilder::~PageBuilder() = default;

void PageBuilder::add_file(const std::string& name, std::string_view content) {
  pages_->render().strings().add_file(name, content);
}

void PageBuilder::add_note(std::string_view note) {
  pages_->section().notes.push_back(legible(note));
}

void PageBuilder::add_page_note(std::string_view note) {
  pages_->page().notes.push_back(legible(note));
}

void PageBuilder::add_check(const Heading& heading, const CheckResult& result,
                            const AdviceByCause& advice,
                            const std::function<std::shared_ptr<const Schedule>()>& first_run) {
  const Priority priority = pages_->open_check(heading, result);
  if (!result.exhaustive) add_note(unfinished_note(result));
  pages_->add_findings(result.findings, result.findings, advice);
  if (!result.findings.empty()) return;
  const char* headline = result.verdict == Verdict::Safe
                             ? "One of the runs. The verdict covers all of them"
                             : "One of the runs. It is no proof that the others are safe";
  if (Figure* figure = pages_->add_figure("run", Severity::Plain, headline, priority, true)) {
    pages_->draw_plain_run({first_run(), nullptr, "Simulated"}, {}, *figure);
  }
}

void PageBuilder::add_simulation(const Heading& heading, const SimulationReport& timing,
                                 const AdviceByCause& advice) {
  const Priority priority = pages_->open_check(heading, timing.check);
  add_legible(pages_->section().notes, simulation_notes(timing));
  const bool hung = timing.simulation.ending == Ending::Hung;
  TimedRun timed{timing.run, &timing.simulation.timeline.value(), "Simulated",
                 usage_caption(*timing.run, hung ? std::nullopt
                                                 : std::optional(timing.simulation.usage.overall))};
  timed.findings = timing.check.findings;
  for (const RaceTiming& race : timing.races) {
    if (!timed.firing && race.nearest && race.nearest->fires()) timed.firing = race.nearest;
  }
  const std::string headline =
      fmt::format("{}{}",
                  timing.options.runs > 1 ? fmt::format("The first of {} runs", timing.options.runs)
                                          : "The run",
                  timed.firing                   ? ", in which a race fires"
                  : timing.races.empty() || hung ? ""
                                                 : ", in which no race happens to fire");
  if (Figure* figure = pages_->add_figure("run", Severity::Plain, headline, priority, true)) {
    draw_timed_run(timed, pages_->render(), *figure);
    if (pages_->medium() == Medium::Perfetto && figure->scenes.empty()) {
      throw InputError({heading.input}, "this is too large for --perfetto", figure->notes.back());
    }
    add_wait_costs(timing, pages_->render().strings(), *figure);
  }
  if (pages_->medium() != Medium::Perfetto)
    pages_->add_findings(timing.check.findings, timing.check.findings, advice);
}

void PageBuilder::add_gate(const GateReport& report) {
  pages_->open("gate", to_string(report.outcome()), severity_of_outcome(report.outcome()),
               gate_summary(report), {});
  for (const Heading& heading : report.deleted) add_note(to_string(heading) + " is deleted");
  // What fails comes first, so that it is drawn however full the page gets.
  const std::vector<const GateEntry*> entries = gravest_entries(report);
  if (entries.size() < report.entries.size()) {
    add_note(counted(report.entries.size() - entries.size(), "result") + " with no change");
  }

  if (report.entries.size() == 1 && report.deleted.empty()) pages_->page().sections.pop_back();
  for (const GateEntry* entry : entries) pages_->add_gate_entry(*entry, report.options);
}

void PageBuilder::add_replay(const ReplayResult& result) {
  pages_->open(
      to_string(result.heading) + (result.against ? " against " + to_string(*result.against) : ""),
      to_string(result.verdict()), severity_of_outcome(result.verdict()), describe_platform(result),
      result.caveats());
  pages_->selector().count(priority_of_outcome(result.verdict()), pages_->section().verdict);
  add_note("the pictures follow from the ordering rules; a replay measures no times");

  for (const Replayed& replayed : result.replays) {
    std::string label(to_string(replayed.outcome.verdict()));
    if (replayed.finding) label += fmt::format(": {}", to_string(replayed.finding->kind));
    Figure* figure =
        pages_->add_figure(label, severity_of_outcome(replayed.outcome.verdict()),
                           summarise(replayed), priority_of_outcome(replayed.outcome.verdict()));
    if (figure == nullptr) continue;
    add_legible(figure->notes, replay_details(result, replayed));
    pages_->draw_replayed(replayed, *figure);
  }
}

const Page& PageBuilder::page() const {
  return pages_->page();
}

std::string PageBuilder::write() {
  if (pages_->medium() != Medium::Perfetto) pages_->selector().close();
  switch (pages_->medium()) {
    case Medium::Html: return html_page(page());
    case Medium::Svg: return svg_image(page());
    case Medium::Perfetto: break;
  }
  return perfetto_trace(page());
}

}  // namespace streamproof::report::picture
