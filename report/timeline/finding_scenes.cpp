#include <algorithm>

#include <fmt/core.h>

#include "report/text/style.hpp"
#include "report/timeline/bar_words.hpp"
#include "report/timeline/figures.hpp"

namespace streamproof::report::timeline {
namespace {

using example::kUnitTime;

// Marks calls of one rank with letters, and makes room for them.
struct CallMarker {
  const Schedule& run;
  RenderContext& render;
  Figure& figure;
  std::vector<MarkedCall> marked_calls;
  example::Constraints constraints;
  std::optional<WatchedRange> watch;

  void add(const Operation& op, std::string_view prefix = {}) {
    const CallRef call{op.rank, op.call};
    if (op.call == kNone || std::any_of(marked_calls.begin(), marked_calls.end(),
                                        [&](const MarkedCall& m) { return m.call == call; })) {
      return;
    }
    const auto letter = static_cast<char>('A' + marked_calls.size());
    marked_calls.push_back({call, letter});
    constraints.min_durations.push_back(duration_for_name(run, call));
    add_key(figure, letter, run, op, render.strings(), prefix);
  }

  ScenePlan plan(const example::ExampleRun& example_run) const {
    ScenePlan result = plan_of(example_run);
    result.marked_calls = marked_calls;
    result.watch = watch;
    return result;
  }

  std::string name(std::size_t marked_call) const {
    return name_of(run, marked_calls[marked_call].call);
  }

  // What a replay does to the first two marked calls. False if the rules allow none of it.
  bool draw_forced(const example::ExampleScheduler& scheduler, const example::CallPair& pair,
                   Severity severity) const {
    std::optional<example::ExampleRun> forced = example::inverted_run(scheduler, pair, constraints);
    const bool opens = forced.has_value();
    if (!opens) forced = example::overlapping_run(scheduler, pair, constraints);
    if (!forced) return false;
    const bool overtakes =
        forced->of(pair.rank, pair.later).end <= forced->of(pair.rank, pair.earlier).arrival;
    ScenePlan drawn = plan(*forced);
    drawn.overlap = overtakes ? fmt::format("{} has ended before {} starts", name(1), name(0))
                              : fmt::format("{} starts before {} has ended", name(1), name(0));
    render.draw(std::move(drawn), figure, "The order to force", severity,
                !opens      ? "B can start while A is held back, but cannot end"
                : overtakes ? "A is held back until B has ended, and no wait prevents it"
                            : "B needs A to start, so the end of A is held back until B has ended");
    return true;
  }
};

class FindingDrawer {
 public:
  FindingDrawer(const Finding& finding, const example::ExampleScheduler& scheduler,
                RenderContext& render, Figure& figure)
      : finding_(finding),
        run_(*finding.run),
        program_(run_.program_of(finding.rank)),
        scheduler_(scheduler),
        render_(render),
        figure_(figure),
        marker_{run_, render, figure} {
    if (!finding.range) return;
    marker_.watch = WatchedRange{finding.rank, *finding.range, finding.reused_by};
    memory_ = range_name(run_, finding.rank, *finding.range);
  }

  void draw(std::span<const Finding> all, bool forced) {
    const bool across_ranks = finding_.kind == FindingKind::CommunicatorOrder;
    for (const Operation& op : finding_.ops) {
      marker_.add(op, across_ranks ? fmt::format("rank {}: ", op.rank) : "");
    }
    if (across_ranks) return communicator_order();
    marker_.add({finding_.rank, finding_.free});
    if (finding_.kind == FindingKind::IncidentalSync) return incidental_sync();
    if (finding_.kind == FindingKind::EarlyFree) return early_free();
    if (is_memory_fault(finding_.kind) && finding_.ops[0].call != finding_.ops[1].call) {
      return race(all, forced);
    }
    in_every_run();
  }

 private:
  example::CallPair pair() const {
    return {finding_.rank, finding_.ops[0].call, finding_.ops[1].call, finding_.range->buffer,
            finding_.reused_by};
  }

  std::string damage() const {
    const std::string earlier = marker_.name(0);
    const std::string later =
        marker_.name(std::min<std::size_t>(1, marker_.marked_calls.size() - 1));
    const FindingKind kind = finding_.hidden.value_or(finding_.kind);
    switch (kind) {
      case FindingKind::WriteAfterRead:
        return fmt::format("{} overwrites {} while {} reads it", later, memory_, earlier);
      case FindingKind::ReadAfterWrite:
        return fmt::format("{} reads {} before {} has written it", later, memory_, earlier);
      case FindingKind::WriteAfterWrite:
        return fmt::format("{} and {} write {} at once", earlier, later, memory_);
      default:
        return fmt::format("{} gets the memory of {} while {} uses it", later, memory_, earlier);
    }
  }

  bool draw_overlap(const example::CallPair& calls, example::Constraints constraints,
                    std::string_view title, const std::string& overlap, std::string_view caption) {
    const auto example_run = example::overlapping_run(scheduler_, calls, std::move(constraints));
    if (!example_run) return false;
    ScenePlan plan = marker_.plan(*example_run);
    plan.overlap = overlap;
    render_.draw(std::move(plan), figure_, title, Severity::Bad, caption);
    return true;
  }

  void race(std::span<const Finding> all, bool forced) {
    const bool drawn =
        forced ? marker_.draw_forced(scheduler_, pair(), Severity::Bad)
               : draw_overlap(pair(), marker_.constraints, "The corrupting order", damage(),
                              "B starts before A has ended, and no wait prevents it");
    if (!drawn) {
      return in_one_run("Where it is", "A and B, in a run that does not get as far as the fault");
    }
    std::vector<RacingPair> pairs;
    bool every_pair = true;
    try {
      pairs = std::move(racing_pairs(run_, all, {})[run_.ranks[finding_.rank].program]);
    } catch (const InputError&) {
      every_pair = false;
    }
    const RacingPair own{0, finding_.ops[0].call, finding_.ops[1].call};
    pairs.push_back(own);
    auto example_run = example::ordered_run(scheduler_, finding_.rank, pairs, marker_.constraints);
    if (!example_run) {
      pairs = {own};
      every_pair = false;
      example_run = example::ordered_run(scheduler_, finding_.rank, pairs, marker_.constraints);
    }
    if (!example_run) {
      figure_.notes.emplace_back(
          "no intended order is drawn: if B waited for A to end, it would wait for ever");
      return;
    }
    ScenePlan plan = marker_.plan(*example_run);
    plan.extra_arrows = missing_waits(pairs, *example_run);
    render_.draw(std::move(plan), figure_, "The intended order", Severity::Good,
                 every_pair ? "B starts only once A has ended"
                            : "B starts only once A has ended, but other races may remain");
  }

  // For each later call and each stream, the pair that holds it longest, where any does.
  std::vector<ExtraArrow> missing_waits(const std::vector<RacingPair>& pairs,
                                        const example::ExampleRun& example_run) const {
    std::map<std::pair<CallId, StreamId>, CallId> latest;
    for (const RacingPair& pair : pairs) {
      if (pair.earlier == pair.later) continue;
      CallId& earlier = latest[{pair.later, program_.calls[pair.earlier].stream}];
      earlier = std::max(earlier, pair.earlier);
    }
    const RankId rank = finding_.rank;
    const std::pair own(finding_.ops[1].call, program_.calls[finding_.ops[0].call].stream);
    std::vector<ExtraArrow> extra_arrows;
    for (const auto& [waiter, earlier] : latest) {
      const bool holds =
          example_run.of(rank, earlier).end == example_run.of(rank, waiter.first).arrival;
      if (waiter != own && !holds) continue;
      extra_arrows.push_back({ArrowKind::Missing,
                              {rank, earlier},
                              {rank, waiter.first},
                              waiter == own ? "the missing wait" : ""});
    }
    return extra_arrows;
  }

  void incidental_sync() {
    example::Constraints without = marker_.constraints;
    without.incidental_waits = false;
    if (finding_.ops[0].call != finding_.ops[1].call) {
      draw_overlap(pair(), std::move(without), "If C stopped waiting", damage(),
                   "B could start before A has ended");
    }
    in_one_run("As it is written", "only the host's wait in C keeps B after A");
  }

  void early_free() {
    const example::CallPair calls{finding_.rank, finding_.ops[0].call, finding_.free};
    if (!draw_overlap(calls, marker_.constraints, "What can happen",
                      fmt::format("{} is freed while {} uses it", memory_, marker_.name(0)),
                      "the block is back in the pool before A has ended")) {
      in_one_run("Where it is", "the use and the free");
    }
  }

  // Each rank's other call of the two is marked too, or the order would not show.
  void communicator_order() {
    const Matching& matching = scheduler_.graph().matching();
    for (std::size_t own = 0; own < 2; ++own) {
      const Operation& theirs = finding_.ops[1 - own];
      const RankId rank = finding_.ops[own].rank;
      const MatchSetId match_set = matching.match_set_of(theirs.rank, theirs.transfer);
      const std::vector<Transfer>& transfers = run_.program_of(rank).transfers;
      for (TransferId t = 0; t < transfers.size() && match_set != kNone; ++t) {
        if (matching.match_set_of(rank, t) != match_set) continue;
        marker_.add({rank, transfers[t].call, t}, fmt::format("rank {}: ", rank));
        marker_.constraints.holds.push_back(
            {scheduler_.vertex({rank, finding_.ops[own].call}, Phase::Start),
             scheduler_.vertex({rank, transfers[t].call}, Phase::Start), kUnitTime});
      }
    }
    for (MarkedCall& marked_call : marker_.marked_calls) {
      const GroupId group =
          run_.program_of(marked_call.call.rank).transfers_of(marked_call.call.call)[0].group;
      marked_call.subtitle =
          fmt::format("on {}", run_.text(run_.communicator_of(marked_call.call.rank, group).name));
    }
    in_one_run("Where it is",
               "A meets D and B meets C, but each rank issues its own two the other way round");
  }

  void in_every_run() {
    switch (finding_.kind) {
      case FindingKind::UseAfterFree:
        return in_one_run("In every run", "A is issued after the free in B", Severity::Bad);
      case FindingKind::Assertion:
        return in_one_run("In this run", "the rank stops at A", Severity::Bad);
      case FindingKind::WrongSum:
        follow_writers();
        return in_one_run("In every order", fmt::format("at A, {} holds the wrong sum", memory_),
                          Severity::Bad);
      case FindingKind::RedundantSync:
        return in_one_run("Where it is", "what A waits for is ordered without it");
      case FindingKind::UnrecordedEvent:
        return in_one_run("Where it is", "A has no record to wait for, so no arrow leads to it");
      default: throw std::logic_error("this kind of finding has no picture");
    }
  }

  // The host may run ahead of the work that an `assert_sum` is about, which would only confuse.
  void follow_writers() {
    if (!finding_.range) return;
    const Access inspected{finding_.range->buffer, AccessMode::Inspect, finding_.range->begin,
                           finding_.range->end};
    const CallRef assertion = marker_.marked_calls[0].call;
    for (CallId call = 0; call < assertion.call; ++call) {
      for (const Access& access : program_.accesses_of(call)) {
        if (!access.writes() || !access.overlaps(inspected)) continue;
        marker_.constraints.holds.push_back({scheduler_.vertex({assertion.rank, call}, Phase::End),
                                             scheduler_.vertex(assertion, Phase::Start)});
      }
    }
  }

  void in_one_run(std::string_view title, std::string_view caption,
                  Severity severity = Severity::Plain) {
    std::optional<example::ExampleRun> example_run =
        example::whole_run(scheduler_, marker_.constraints);
    if (!example_run) example_run = scheduler_.run({{}, marker_.constraints.min_durations, false});
    render_.draw(marker_.plan(*example_run), figure_, title, severity, caption);
  }

  const Finding& finding_;
  const Schedule& run_;
  const Program& program_;
  const example::ExampleScheduler& scheduler_;
  RenderContext& render_;
  Figure& figure_;
  CallMarker marker_;
  std::string memory_;
};

void draw_any_finding(const Finding& finding, std::span<const Finding> all, bool forced,
                      RenderContext& render, Figure& figure) {
  const example::ExampleScheduler* scheduler = render.scheduler(finding.run, figure);
  if (scheduler == nullptr) {
    CallMarker marker{*finding.run, render, figure};
    for (std::size_t i = 0; i < std::min<std::size_t>(finding.ops.size(), 8); ++i)
      marker.add(finding.ops[i]);
  } else if (finding.hang) {
    draw_hang(finding, *scheduler, render, figure);
  } else {
    FindingDrawer(finding, *scheduler, render, figure).draw(all, forced);
  }
  share_scale(figure);
}

}  // namespace

example::MinDuration duration_for_name(const Schedule& run, CallRef call) {
  const auto columns = static_cast<Nanoseconds>(display_width(legible(name_of(run, call))));
  return {call, std::clamp(kUnitTime * (columns + 2) / 11, kUnitTime, 2 * kUnitTime)};
}

void draw_finding(const Finding& finding, std::span<const Finding> all, RenderContext& render,
                  Figure& figure) {
  draw_any_finding(finding, all, false, render, figure);
}

void draw_forced_finding(const Finding& finding, std::span<const Finding> all,
                         RenderContext& render, Figure& figure) {
  draw_any_finding(finding, all, true, render, figure);
}

void draw_forcing(const std::shared_ptr<const Schedule>& run, const example::CallPair& pair,
                  RenderContext& render, Figure& figure) {
  CallMarker marker{*run, render, figure};
  marker.add({pair.rank, pair.earlier});
  marker.add({pair.rank, pair.later});
  const example::ExampleScheduler* scheduler = render.scheduler(run, figure);
  if (scheduler == nullptr || marker.marked_calls.size() < 2) return;
  if (marker.draw_forced(*scheduler, pair, Severity::Warning)) return;
  if (const auto plain = example::whole_run(*scheduler, marker.constraints)) {
    render.draw(marker.plan(*plain), figure, "The order cannot be forced", Severity::Good,
                "in this schedule no run starts B while A is under way");
  }
}

}  // namespace streamproof::report::timeline
