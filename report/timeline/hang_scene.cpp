#include <algorithm>

#include <fmt/core.h>

#include "report/timeline/figures.hpp"

namespace streamproof::report::timeline {
namespace {

class HangDrawer {
 public:
  HangDrawer(const Finding& finding, RenderContext& render, Figure& figure)
      : finding_(finding),
        hang_(*finding.hang),
        run_(*finding.run),
        render_(render),
        figure_(figure),
        most_(std::clamp<std::size_t>(render.limits().rows / 3, 2, 26)) {}

  void draw(const example::ExampleScheduler& scheduler) {
    const std::size_t all = hang_.cycle.empty() ? mark_divergence() : mark_cycle();
    if (all > most_) {
      figure_.notes.push_back(
          fmt::format("{} of the {} {} are drawn", most_, all,
                      hang_.cycle.empty() ? "sets of ranks" : "links of the cycle"));
    }
    // A certain hang needs no rendezvous, and one might stop the ranks before they get to it.
    example::ExampleRun example_run = scheduler.run({});
    const auto starts = [&](const Operation& op) {
      return example_run.of(op.rank, op.call).arrival >= 0;
    };
    if (hang_.certain && !std::all_of(finding_.ops.begin(), finding_.ops.end(), starts)) {
      example_run = scheduler.run({{}, {}, false});
    }
    ScenePlan plan = plan_of(example_run);
    plan.marked_calls = std::move(marked_calls_);
    plan.extra_arrows = std::move(extra_arrows_);
    const bool went_on = run_.has_measured_times();
    const bool differ = finding_.kind == FindingKind::CollectiveMismatch;
    render_.draw(std::move(plan), figure_,
                 differ ? "Where the ranks diverge" : "Who waits for whom", Severity::Bad,
                 went_on         ? "by the rules; the profiled run itself went on"
                 : differ        ? "calls that meet and differ have no proper end"
                 : hang_.certain ? "the hatched calls never end"
                                 : "the hatched calls never end, unless NCCL buffers one of them");
  }

 private:
  void add_lettered(const Operation& op, const std::string& who, std::string subtitle = {}) {
    const auto letter = static_cast<char>('A' + figure_.key.size());
    marked_calls_.push_back({{op.rank, op.call}, letter, std::move(subtitle)});
    add_key(figure_, letter, run_, op, render_.strings(), who + ": ");
  }

  // It tells collectives apart, as the peer does for a send or a receive.
  std::string communicator_of(const Operation& op) const {
    const Transfer& transfer = run_.program_of(op.rank).transfers[op.transfer];
    if (transfer.point_to_point()) return {};
    return fmt::format("on {}", run_.text(run_.communicator_of(op.rank, transfer.group).name));
  }

  std::size_t mark_cycle() {
    const std::size_t shown = std::min(hang_.cycle.size(), most_);
    for (std::size_t i = 0; i < shown; ++i) {
      const auto& [blocked, awaited] = hang_.cycle[i];
      add_lettered(blocked, fmt::format("rank {}", blocked.rank), communicator_of(blocked));
      figure_.key.back().text += legible(
          fmt::format(" waits for rank {}'s {}", awaited.rank, describe_transfer(run_, awaited)));
    }
    for (std::size_t i = 0; i < shown; ++i) {
      const auto& [blocked, awaited] = hang_.cycle[i];
      const Operation& next = hang_.cycle[(i + 1) % hang_.cycle.size()].blocked;
      marked_calls_.push_back({{awaited.rank, awaited.call}, 0, communicator_of(awaited)});
      extra_arrows_.push_back(
          {ArrowKind::WaitsFor, {blocked.rank, blocked.call}, {awaited.rank, awaited.call}});
      extra_arrows_.push_back(
          {ArrowKind::Behind, {awaited.rank, awaited.call}, {next.rank, next.call}});
    }
    return hang_.cycle.size();
  }

  std::size_t mark_divergence() {
    const Operation& stuck = finding_.ops[0];
    const auto is_named = [&](const RankBehaviour& issued) {
      return issued.call == kNone ||
             std::any_of(finding_.ops.begin(), finding_.ops.end(), [&](const Operation& op) {
               return std::binary_search(issued.ranks.begin(), issued.ranks.end(), op.rank);
             });
    };
    std::vector<RankBehaviour> issued = hang_.issued;
    std::stable_partition(issued.begin(), issued.end(), is_named);
    issued.resize(std::min(issued.size(), most_));
    for (const RankBehaviour& some : issued) {
      const Operation op{some.ranks.front(), some.call, some.transfer};
      if (some.call == kNone) {
        marked_calls_.push_back(
            {{op.rank, kNone},
             0,
             fmt::format("on {}", run_.text(run_.communicators[hang_.communicator].name))});
        extra_arrows_.push_back(
            {ArrowKind::WaitsFor, {stuck.rank, stuck.call}, {op.rank, kNone}, "waits for"});
        continue;
      }
      const std::string words = describe_transfer(run_, op);
      const std::size_t space = words.find(' ');
      add_lettered(op, describe_ranks(some.ranks),
                   space == std::string::npos ? "" : words.substr(space + 1));
    }
    for (const Operation& op : finding_.ops) marked_calls_.push_back({{op.rank, op.call}});
    if (finding_.kind == FindingKind::CollectiveMismatch) {
      const Operation& other = finding_.ops[1];
      extra_arrows_.push_back({ArrowKind::Differs,
                               {stuck.rank, stuck.call},
                               {other.rank, other.call},
                               "these meet, and differ"});
    }
    return hang_.issued.size();
  }

  const Finding& finding_;
  const Hang& hang_;
  const Schedule& run_;
  RenderContext& render_;
  Figure& figure_;
  std::size_t most_;
  std::vector<MarkedCall> marked_calls_;
  std::vector<ExtraArrow> extra_arrows_;
};

}  // namespace

void draw_hang(const Finding& finding, const example::ExampleScheduler& scheduler,
               RenderContext& render, Figure& figure) {
  HangDrawer(finding, render, figure).draw(scheduler);
}

}  // namespace streamproof::report::timeline
