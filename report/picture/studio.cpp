#include "report/picture/studio.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "report/picture/bar_words.hpp"

namespace streamproof::report::picture {

Studio::Spending Studio::spent() const {
  Spending all;
  for (auto at = spending_.lower_bound(gravity_); at != spending_.end(); ++at) {
    all.calls += at->second.calls;
    all.bars += at->second.bars;
  }
  return all;
}

const staging::Stage* Studio::stage(const std::shared_ptr<const Schedule>& run, Figure& figure) {
  return stage(run, Cohorts::of(*run), figure);
}

const staging::Stage* Studio::stage(const std::shared_ptr<const Schedule>& run,
                                    const Cohorts& cohorts, Figure& figure) {
  std::uint64_t calls = 0;
  for (std::size_t c = 0; c < cohorts.size(); ++c) {
    calls += run->program_of(cohorts.leader(c)).calls.size();
  }
  if (calls > Capacity::kCalls) {
    figure.notes.push_back(fmt::format("not drawn: this run has {} calls, and the limit is {}",
                                       calls, Capacity::kCalls));
    return nullptr;
  }
  if (spent().calls + calls > Capacity::kPageCalls) {
    figure.notes.push_back(fmt::format("not drawn: the runs of one page may have {} calls in all",
                                       Capacity::kPageCalls));
    return nullptr;
  }
  spending_[gravity_].calls += calls;
  if (!stage_ || &stage_->schedule() != run.get() ||
      stage_->graph().matching().cohorts().size() != cohorts.size()) {
    stage_.reset();
    stage_ = std::make_unique<staging::Stage>(run, cohorts);
  }
  return stage_.get();
}

Scene& Studio::draw(Script script, Figure& figure, std::string_view title, Mood mood,
                    std::string_view caption) {
  const std::size_t left = capacity_.page_bars - std::min(capacity_.page_bars, spent().bars);
  script.most_bars = std::min(capacity_.bars, std::max(left, Capacity::kFewBars));
  script.most_rows = capacity_.rows;
  Scene& scene = figure.scenes.emplace_back(draw_scene(script, lexicon_));
  spending_[gravity_].bars += scene.bars.size();
  scene.title = legible(title);
  scene.mood = mood;
  scene.caption = legible(caption);
  return scene;
}

Script script_of(const staging::Run& run) {
  Script script{run.graph, [&run](RankId rank, CallId call) { return run.of(rank, call); }};
  script.incidental_waits = run.direction.incidental_waits;
  return script;
}

void add_key(Figure& figure, char letter, const Schedule& run, const Operation& op,
             Lexicon& lexicon, std::string_view prefix) {
  const Program& program = run.program_of(op.rank);
  const Call& call = program.calls[op.call];
  const OperationView view = describe(run, op);
  std::string text(prefix);
  text += op.transfer != kNone && !prefix.empty()
              ? describe_transfer(run, program.transfers[op.transfer])
              : name_of(run, {op.rank, op.call});
  if (call.is_work()) text += call.stream == kHostStream ? " on the host" : " on " + view.stream;
  if (!view.loops.empty()) text += fmt::format(" ({})", join(view.loops, ", "));
  figure.key.push_back({letter, legible(text), lexicon.source(view.site)});
}

void share_scale(Figure& figure) {
  Nanoseconds span = 1;
  for (const Scene& scene : figure.scenes)
    span = std::max(span, scene.focus_end - scene.focus_begin);
  for (Scene& scene : figure.scenes) scene.focus_end = scene.focus_begin + span;
}

}  // namespace streamproof::report::picture
