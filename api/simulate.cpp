#include "api/diagnostics/advice.hpp"
#include "api/internal.hpp"

namespace streamproof::api {
namespace {

std::optional<NearestPair> first_firing(const Simulator& simulator, const Timeline& timeline,
                                        const std::vector<Finding>& findings) try {
  for (const auto& pair : RaceTimer(simulator, findings, {}).nearest(timeline)) {
    if (pair && pair->fires()) return pair;
  }
  return std::nullopt;
} catch (const InputError&) {
  return std::nullopt;  // there are too many pairs to time
}

}  // namespace

SimulatedRun simulate_run(const Input& input, const std::vector<Finding>& findings) try {
  SimulatedRun simulated{input.resolve()};
  const Simulator simulator(*simulated.run);
  simulated.timeline = simulator.run();
  if (simulated.timeline.ending == Ending::Hung) return simulated;
  simulated.usage = usage_of(*simulated.run, simulated.timeline).overall;
  simulated.firing = first_firing(simulator, simulated.timeline, findings);
  return simulated;
} catch (const InputError& error) {
  return {.failure = error.what()};
}

TimingReport simulate(const Input& input, SimulationReportOptions timing, const Options& options) {
  if (input.schedule && !input.schedule->has_durations()) {
    throw InputError({input.heading.input}, "a Flight Recorder dump holds no run to simulate",
                     "`streamproof diagnose` reads these");
  }
  timing.limits = input.limits;
  timing.simulate.keep_timeline = options.timelines;
  timing.simulate.poll = check_options(options).poll;
  const auto source = [&](const spec::Chooser& chooser) { return input.resolve(chooser); };
  TimingReport report{input};
  report.result = report_simulation(source, check_input(input, options), timing);
  report.result.options.simulate.poll = nullptr;  // it refers to `options`
  Options advice = options;
  advice.thresholds = false;  // the result has them, at the timings that were asked for
  report.diagnostics = FixAdviser().diagnostics(input, report.result.check, advice);
  return report;
}

}  // namespace streamproof::api
