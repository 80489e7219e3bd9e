#include "report/timeline/render_context.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "report/timeline/bar_words.hpp"

namespace streamproof::report::timeline {

RenderContext::LimitsUsed RenderContext::used() const {
  LimitsUsed all;
  for (auto at = used_.lower_bound(priority_); at != used_.end(); ++at) {
    all.calls += at->second.calls;
    all.bars += at->second.bars;
  }
  return all;
}

const example::ExampleScheduler* RenderContext::scheduler(
    const std::shared_ptr<const Schedule>& run, Figure& figure) {
  return scheduler(run, SymmetryClasses::of(*run), figure);
}

const example::ExampleScheduler* RenderContext::scheduler(
    const std::shared_ptr<const Schedule>& run, const SymmetryClasses& symmetry, Figure& figure) {
  std::uint64_t calls = 0;
  for (const RankId rank : symmetry.representatives()) {
    calls += run->program_of(rank).calls.size();
  }
  if (calls > PageLimits::kCalls) {
    figure.notes.push_back(fmt::format("not drawn: this run has {} calls, and the limit is {}",
                                       calls, PageLimits::kCalls));
    return nullptr;
  }
  if (used().calls + calls > PageLimits::kPageCalls) {
    figure.notes.push_back(fmt::format("not drawn: the runs of one page may have {} calls in all",
                                       PageLimits::kPageCalls));
    return nullptr;
  }
  used_[priority_].calls += calls;
  if (!scheduler_ || &scheduler_->schedule() != run.get() ||
      scheduler_->graph().matching().symmetry().size() != symmetry.size()) {
    scheduler_.reset();
    scheduler_ = std::make_unique<example::ExampleScheduler>(run, symmetry);
  }
  return scheduler_.get();
}

Scene& RenderContext::draw(ScenePlan plan, Figure& figure, std::string_view title,
                           Severity severity, std::string_view caption) {
  const std::size_t left = limits_.page_bars - std::min(limits_.page_bars, used().bars);
  plan.most_bars = std::min(limits_.bars, std::max(left, PageLimits::kFewBars));
  plan.most_rows = limits_.rows;
  Scene& scene = figure.scenes.emplace_back(draw_scene(plan, strings_));
  used_[priority_].bars += scene.bars.size();
  scene.title = legible(title);
  scene.severity = severity;
  scene.caption = legible(caption);
  return scene;
}

ScenePlan plan_of(const example::ExampleRun& run) {
  ScenePlan plan{run.graph, [&run](RankId rank, CallId call) { return run.of(rank, call); }};
  plan.incidental_waits = run.constraints.incidental_waits;
  return plan;
}

void add_key(Figure& figure, char letter, const Schedule& run, const Operation& op,
             StringTable& strings, std::string_view prefix) {
  const Program& program = run.program_of(op.rank);
  const Call& call = program.calls[op.call];
  const OperationView view = describe(run, op);
  std::string text(prefix);
  text += op.transfer != kNone && !prefix.empty()
              ? describe_transfer(run, program.transfers[op.transfer])
              : name_of(run, {op.rank, op.call});
  if (call.is_work()) text += call.stream == program.host ? " on the host" : " on " + view.stream;
  if (!view.loops.empty()) text += fmt::format(" ({})", join(view.loops, ", "));
  figure.key.push_back({letter, legible(text), strings.source(view.site)});
}

void share_scale(Figure& figure) {
  Nanoseconds span = 1;
  for (const Scene& scene : figure.scenes)
    span = std::max(span, scene.focus_end - scene.focus_begin);
  for (Scene& scene : figure.scenes) scene.focus_end = scene.focus_begin + span;
}

}  // namespace streamproof::report::timeline
