#include "checker/simulate/study.hpp"

#include <algorithm>

#include "model/hash.hpp"

namespace streamproof {
namespace {

spec::Chooser seeded_chooser(std::uint64_t seed) {
  return [seed](RankId rank, std::size_t index, const spec::Question& question) {
    const std::uint64_t draw = Hash().add("choice").add(seed).add(rank).add(index).value();
    return static_cast<std::uint32_t>(draw % question.outcomes);
  };
}

// One way through the choices, ready to be run.
struct PreparedRun {
  std::shared_ptr<const Schedule> schedule;
  Simulator simulator;
  RaceTimer timer;

  PreparedRun(std::shared_ptr<const Schedule> run, const Study& study)
      : schedule(std::move(run)),
        simulator(*schedule, study.options.simulate.timings.jitter != 0, study.options.limits),
        timer(simulator, study.check.findings, study.options.limits) {}
};

// Counts the run in, and gives its nearest pairs.
std::vector<std::optional<NearestPair>> tally(Study& study, const PreparedRun& run,
                                              const Timeline& timeline, std::uint64_t seed) {
  if (timeline.ending == Ending::Hung) {
    if (study.spread.hung++ == 0) study.spread.hung_seed = seed;
    return std::vector<std::optional<NearestPair>>(study.check.findings.size());
  }
  study.spread.steps.push_back(step_of(*run.schedule, timeline));
  std::vector<std::optional<NearestPair>> nearest = run.timer.nearest(timeline);
  for (RaceTiming& race : study.races) {
    const std::optional<NearestPair>& pair = nearest[race.finding];
    if (pair && pair->fires() && race.fired++ == 0) race.seed = seed;
  }
  return nearest;
}

void time_races(Study& study, const PreparedRun& run, const Timeline& timeline) {
  const Timings& timings = study.options.simulate.timings;
  const std::vector<Finding>& findings = study.check.findings;
  const auto nearest = tally(study, run, timeline, timings.seed);
  std::uint64_t budget = study.options.simulate.budget_for(run.simulator);
  const Timings steady{timings.scale};
  for (RaceTiming& race : study.races) {
    const std::size_t f = race.finding;
    race.nearest = nearest[f];
    if (race.nearest && (f == 0 || findings[f - 1].cause != findings[f].cause)) {
      race.threshold = run.timer.threshold(f, *race.nearest, steady, budget);
    }
  }
}

Accuracy accuracy_of(Nanoseconds simulated, const Measurement& measured) {
  const auto share = [](Nanoseconds part, Nanoseconds whole) {
    return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
  };
  const Nanoseconds span = measured.end - measured.begin;
  return {span, share(measured.overlapped, measured.communication), share(simulated - span, span)};
}

void compare_with_profile(Study& study, const Simulator& simulator) {
  const JobUsage plain = usage_of(*study.run, simulator.run());
  Measurement all;
  for (const RankUsage& rank : plain.ranks) {
    const Measurement& own = study.run->measured[rank.rank];
    study.rank_accuracy.push_back(accuracy_of(rank.usage.step, own));
    if (own.end == own.begin) continue;  // it has no GPU work
    all.begin = all.end == all.begin ? own.begin : std::min(all.begin, own.begin);
    all.end = std::max(all.end, own.end);
    all.communication = add_time(all.communication, own.communication);
    all.overlapped = add_time(all.overlapped, own.overlapped);
  }
  study.accuracy = accuracy_of(plain.overall.step, all);
}

void study_first_run(Study& study, const PreparedRun& run) {
  SimulateOptions options = study.options.simulate;
  options.keep_timeline = true;
  study.run = run.schedule;
  study.simulation = simulate(run.simulator, options);
  std::optional<Timeline>& timeline = study.simulation.timeline;
  if (timeline) time_races(study, run, *timeline);
  if (!study.options.simulate.keep_timeline) {
    timeline.reset();
    study.simulation.critical_path.calls = std::vector<CallRef>();
  }
  if (study.simulation.ending == Ending::Hung) return;
  if (options.timings.scale != Scale()) {
    options.timings.scale = {};
    study.unscaled = step_time(run.simulator, options.timings);
  }
  if (!study.run->measured.empty()) compare_with_profile(study, run.simulator);
}

}  // namespace

Study study(const RunSource& source, CheckResult check, const StudyOptions& options) {
  Study result{options, std::move(check)};
  for (std::size_t f = 0; f < result.check.findings.size(); ++f) {
    if (is_memory_fault(result.check.findings[f].kind)) result.races.push_back({f});
  }
  const bool chooses = options.seeded && result.check.has_choices;
  Timings timings = options.simulate.timings;
  std::optional<PreparedRun> run;
  for (std::uint64_t r = 0; r < options.runs; ++r, ++timings.seed) {
    if (!run || chooses) {
      run.emplace(source(chooses ? seeded_chooser(timings.seed) : spec::Chooser()), result);
    }
    if (r == 0) {
      study_first_run(result, *run);
    } else {
      tally(result, *run, run->simulator.run(timings), timings.seed);
    }
  }
  std::sort(result.spread.steps.begin(), result.spread.steps.end());
  return result;
}

}  // namespace streamproof
