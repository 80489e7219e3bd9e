#include <algorithm>

#include <fmt/core.h>

#include "report/picture/bar_words.hpp"
#include "report/picture/figures.hpp"

namespace streamproof::report::picture {
namespace {

std::optional<Watch> shared_memory(const Program& program, const NearestPair& pair) {
  for (const Access& a : program.accesses_of(pair.earlier)) {
    for (const Access& b : program.accesses_of(pair.later)) {
      if (!a.overlaps(b) || !(a.writes() || b.writes())) continue;
      return Watch{pair.rank, {a.buffer, std::max(a.begin, b.begin), std::min(a.end, b.end)}};
    }
  }
  return std::nullopt;
}

void mark_firing(const TimedRun& timed, Script& script, Studio& studio, Figure& figure) {
  const NearestPair& pair = *timed.firing;
  const std::string prefix = figure.scenes.empty() ? "" : timed.title + ": ";
  for (const CallId call : {pair.earlier, pair.later}) {
    const auto letter = static_cast<char>('A' + figure.key.size());
    script.marks.push_back({{pair.rank, call}, letter});
    add_key(figure, letter, *timed.run, {pair.rank, call}, studio.lexicon(), prefix);
    if (pair.after_free()) return;
  }
  script.watch = shared_memory(timed.run->program_of(pair.rank), pair);
  script.overlap =
      fmt::format("{} starts before {} has ended", name_of(*timed.run, {pair.rank, pair.later}),
                  name_of(*timed.run, {pair.rank, pair.earlier}));
}

}  // namespace

void draw_timed_run(const TimedRun& timed, Studio& studio, Figure& figure) {
  constexpr Nanoseconds kLongest = Nanoseconds{1}
                                   << 52;  // so that a double holds each time exactly
  const std::vector<Nanoseconds>& times = timed.timeline->times;
  if (std::any_of(times.begin(), times.end(), [](Nanoseconds time) { return time > kLongest; })) {
    figure.notes.emplace_back("not drawn: this run lasts more than 52 days");
    return;
  }
  const Schedule& run = *timed.run;
  const Cohorts& cohorts = timed.timeline->roster->cohorts;
  const staging::Stage* stage = studio.stage(timed.run, cohorts, figure);
  if (stage == nullptr) return;
  Script script{&stage->graph(),
                [&](RankId rank, CallId call) { return timed.timeline->of(run, rank, call); },
                true};
  std::size_t left_out = 0;
  for (std::size_t c = 0; c < cohorts.size(); ++c) {
    if (script.ranks.size() < studio.capacity().rows) {
      script.ranks.push_back(cohorts.leader(c));
    } else {
      left_out += cohorts.members(c).size();
    }
  }
  if (timed.firing) mark_firing(timed, script, studio, figure);

  for (const CallRef wait : timed.blamed) {
    script.blamed.insert(run.program_of(wait.rank).calls[wait.call].statement);
    const Site site = describe(run, {wait.rank, wait.call}).site;
    figure.key.push_back({0, legible(timed.blame), studio.lexicon().source(site)});
  }
  const bool bad = timed.firing || timed.timeline->ending == Ending::Hung;
  Scene& scene = studio.draw(std::move(script), figure, timed.title, bad ? Mood::Bad : Mood::Plain,
                             timed.caption);
  if (left_out > 0) scene.omissions.push_back("not drawn: " + counted(left_out, "more rank"));
}

}  // namespace streamproof::report::picture
