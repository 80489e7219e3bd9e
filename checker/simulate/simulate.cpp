#include "checker/simulate/simulate.hpp"

namespace streamproof {
namespace {

std::vector<Stuck> stuck_calls(const Schedule& schedule, const Timeline& timeline) {
  const SymmetryClasses& symmetry = timeline.point_index->symmetry;
  std::vector<Stuck> stuck;
  for (const RankId rank : symmetry.representatives()) {
    const std::size_t calls = schedule.program_of(rank).calls.size();
    CallId c = 0;
    while (c < calls && timeline.at(rank, c, Phase::End) >= 0) ++c;
    if (c < calls) stuck.push_back({symmetry.ranks_like(rank), c});
  }
  return stuck;
}

}  // namespace

std::optional<Nanoseconds> step_time(const Simulator& simulator, const Timings& timings) {
  const Timeline timeline = simulator.run(timings);
  if (timeline.ending == Ending::Hung) return std::nullopt;
  return step_of(simulator.schedule(), timeline);
}

std::optional<Nanoseconds> step_time(const Schedule& schedule, const Timings& timings,
                                     const Limits& limits) {
  return step_time(Simulator(schedule, timings.jitter != 0, limits), timings);
}

Simulation simulate(const Simulator& simulator, const SimulateOptions& options) {
  const Schedule& schedule = simulator.schedule();
  Timeline timeline = simulator.run(options.timings, Simulator::Detail::Traced);
  Simulation result;
  result.ending = timeline.ending;
  if (timeline.ending == Ending::Hung) {
    result.stuck = stuck_calls(schedule, timeline);
  } else {
    result.usage = usage_of(schedule, timeline);
    result.critical_path = critical_path_of(schedule, timeline);
    result.waits = wait_costs(simulator, options.timings, timeline, result.critical_path,
                              options.budget_for(simulator));
  }
  if (options.keep_timeline) {
    result.timeline = std::move(timeline);
  } else {
    result.critical_path.calls = std::vector<CallRef>();
  }
  return result;
}

Simulation simulate(const Schedule& schedule, const SimulateOptions& options) {
  return simulate(Simulator(schedule, options.timings.jitter != 0), options);
}

}  // namespace streamproof
