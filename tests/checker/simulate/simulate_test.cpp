// Each timeline here was worked out by hand. Times are in microseconds.
#include "checker/simulate/simulate.hpp"

#include <map>

#include "checker/simulate/simulation_report.hpp"
#include "model/order/graph.hpp"
#include "support/random.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/random_spec.hpp"
#include "tests/helpers/specs.hpp"

namespace streamproof {
namespace {

using testing::schedule_of;
using Spans = std::vector<std::pair<Nanoseconds, Nanoseconds>>;

constexpr Nanoseconds kUs = 1000;

Simulation simulated(const Schedule& schedule, const Timings& timings = {}) {
  SimulateOptions options{timings};
  options.keep_timeline = true;
  return simulate(schedule, options);
}

Spans work_spans(const Schedule& schedule, RankId rank = 0) {
  const Timeline timeline = Simulator(schedule).run();
  Spans spans;
  for (CallId c = 0; c < schedule.program_of(rank).calls.size(); ++c) {
    const CallTimes times = timeline.of(schedule, rank, c);
    if (schedule.program_of(rank).calls[c].is_work()) {
      spans.emplace_back(times.start / kUs, times.end / kUs);
    }
  }
  return spans;
}

SimulationReport simulated(std::string_view yaml, const spec::Settings& settings = {},
                           const SimulationReportOptions& options = {}) {
  const spec::Instance instance = testing::instance_of(yaml, settings);
  const auto source = [&](const spec::Chooser& chooser) {
    return std::make_shared<const Schedule>(spec::resolve(instance, chooser));
  };
  return report_simulation(source, check(instance), options);
}

constexpr std::string_view kTwoStreams = R"(
ranks: 2
streams: [side]
buffers: {x: 4, y: 4}
program:
  - kernel("a", writes=x, time=100us)
  - side.wait_stream(default)
  - with side:
      - all_reduce(x, time=200us)
  - kernel("b", writes=y, time=50us)
  - default.wait_stream(side)
  - x.item()
  - kernel("c")
)";

TEST_CASE("work follows launches, its stream and its waits", "[simulate]") {
  const auto schedule = schedule_of(kTwoStreams);
  CHECK(work_spans(*schedule) == Spans{{5, 105}, {105, 305}, {105, 155}, {305, 315}, {320, 330}});
  const Simulation run = simulated(*schedule);
  CHECK(run.usage.overall.step == 330 * kUs);
  CHECK(run.usage.overall.overlap == 0.25);
  CHECK(run.usage.overall.exposed == 150 * kUs);
  CHECK(run.usage.overall.host_stall == 295 * kUs);
  CHECK(run.usage.ranks.size() == 2);
  CHECK(run.critical_path.launches == 10 * kUs);
  REQUIRE(run.critical_path.work.size() == 4);
  CHECK(run.critical_path.work[0].time == 200 * kUs);
}

TEST_CASE("a wait costs what the step gains without it", "[simulate]") {
  const auto schedule = schedule_of(kTwoStreams);
  const auto cost_by_line = [&](const Simulation& run) {
    std::map<std::uint32_t, std::optional<Nanoseconds>> costs;
    for (const WaitCost& wait : run.waits) {
      const Call& call = schedule->program_of(0).calls[wait.first.call];
      costs[schedule->symbols->statement(call.statement).line] = wait.cost;
    }
    return costs;
  };
  // Without line 7 the all_reduce ends at 210; without line 11 it ends last, at 305.
  using Costs = std::map<std::uint32_t, std::optional<Nanoseconds>>;
  CHECK(cost_by_line(simulate(*schedule)) == Costs{{7, 95 * kUs}, {11, 25 * kUs}, {12, 5 * kUs}});
  CHECK(cost_by_line(simulate(*schedule, {{}, 1})) == Costs{{7, {}}, {11, {}}, {12, 5 * kUs}});
}

TEST_CASE("a collective starts when its last member arrives", "[simulate]") {
  const auto schedule = schedule_of(R"(
ranks: 3
buffers: {x: 4}
program:
  - kernel("a", time=100us * (rank + 1))
  - broadcast(x, src=0, time=50us)
  - if rank == 0:
      - kernel("b", time=20us)
)");
  CHECK(work_spans(*schedule, 0) == Spans{{5, 105}, {305, 355}, {355, 375}});
  const Simulation run = simulated(*schedule);
  CHECK(run.usage.ranks[0].usage.communication == 50 * kUs);
  CHECK(run.usage.ranks[1].usage.step == 355 * kUs);
  CHECK(run.usage.overall.step == 375 * kUs);
  CHECK(run.critical_path.calls.front().rank == 2);
}

TEST_CASE("communicators queue, and others run side by side", "[simulate]") {
  const auto schedule = schedule_of(R"(
ranks: 2
streams: [a, b, c]
groups: {second: 0}
buffers: {x: {size: 4, copies: 3}}
timing: {launch: 0us}
program:
  - with a:
      - all_reduce(x[0], time=100us)
  - with b:
      - all_reduce(x[1], time=100us)
  - with c:
      - all_reduce(x[2], group=second, time=150us)
  - kernel("k", time=50us)
)");
  CHECK(work_spans(*schedule) == Spans{{0, 100}, {100, 200}, {0, 150}, {0, 50}});
  CHECK(simulate(*schedule).usage.overall.communication == 200 * kUs);
  CHECK(step_time(*schedule, {{kMillion, 2 * kMillion}}) == 400 * kUs);
  CHECK(step_time(*schedule, {{5 * kMillion}}) == 250 * kUs);
}

TEST_CASE("a run that needs buffering says so, and one that hangs has no time", "[simulate]") {
  const std::string header = "ranks: 2\nbuffers: {x: 4, y: 4}\nprogram:\n";
  const std::string send = "  - send(x, dst=1 - rank, time=100us)\n";
  const std::string recv = "  - recv(y, src=1 - rank, time=100us)\n";
  const Simulation buffered = simulate(*schedule_of(header + send + recv));
  CHECK(buffered.ending == Ending::Buffered);
  CHECK(buffered.usage.overall.step == 205 * kUs);

  for (const std::string& program : {recv + send, std::string("  - all_reduce(x[0:1 + rank])\n")}) {
    const auto schedule = schedule_of(header + program);
    CHECK_FALSE(step_time(*schedule));
    const Simulation hung = simulate(*schedule);
    CHECK(hung.ending == Ending::Hung);
    REQUIRE(hung.stuck.size() == 2);
    CHECK(hung.stuck[1].call == 0);
  }
}

TEST_CASE("record_stream holds a block until its stream is done", "[simulate]") {
  constexpr std::string_view kBlocks = R"(
params: {mark: true, pause: 0us}
streams: [side]
buffers: {fixed: 10}
program:
  - for i in range(3):
      - x = empty(100)
      - with side:
          - kernel("use", writes=x, time=100us)
      - if mark:
          - x.record_stream(side)
      - free(x)
      - host("pause", time=pause)
)";
  const auto memory = [&](const spec::Settings& settings) {
    return simulate(*schedule_of(kBlocks, settings)).usage.overall.memory;
  };
  CHECK(memory({}).peak_bytes == 1200);
  CHECK(memory({}).held_bytes == 800);
  CHECK(memory({}).declared_bytes == 40);
  CHECK(memory({{"mark", "false"}}).peak_bytes == 400);
  CHECK(memory({{"pause", "60us"}}).peak_bytes == 800);  // the first is back at 105, before 130
  CHECK(memory({{"pause", "100us"}}).peak_bytes == 400);
}

TEST_CASE("a profile runs from its delays, and counts from its first GPU work", "[simulate]") {
  Schedule profile = *schedule_of(kTwoStreams);
  auto program = std::make_shared<Program>(profile.program_of(0));
  const std::size_t calls = program->calls.size();
  program->delays.assign(calls, 0);
  program->delays[0] = 1000 * kUs;
  profile.programs = {program};
  profile.origin = Schedule::Origin::Profile;
  profile.measured.assign(2,
                          {0, 0, 0, 0, std::vector<Nanoseconds>(calls), std::vector<bool>(calls)});
  profile.measured[1].latencies[0] = 40 * kUs;
  const Simulation run = simulate(profile);
  CHECK(run.usage.overall.step == 360 * kUs);
  CHECK(run.usage.ranks[0].usage.communication == 240 * kUs);  // its kernel waits for rank 1
  CHECK(run.usage.ranks[1].usage.step == 320 * kUs);
}

TEST_CASE("a pair of calls is timed only under the name that check gives it", "[simulate]") {
  const auto schedule = schedule_of(R"(ranks: 2
streams: [side]
buffers: {x: 4, y: 4, z: 4}
program:
  - with side:
      - kernel("first", reads=x, writes=y)
  - kernel("second", reads=y, writes=[x, z][rank])
)");
  const std::vector<Finding> findings = check(schedule).findings;
  const auto pairs = racing_pairs(*schedule, findings, {});
  for (const RankId rank : {0, 1}) {
    const std::vector<RacingPair>& own = pairs[schedule->ranks[rank].program];
    REQUIRE(own.size() == 1);
    CHECK(findings[own[0].finding].kind ==
          (rank == 0 ? FindingKind::WriteAfterRead : FindingKind::ReadAfterWrite));
  }
}

TEST_CASE("a time beyond the clock is refused", "[simulate]") {
  const auto schedule = schedule_of(
      "program:\n  - for i in range(20):\n      - kernel(\"k\", time=1s * 1000000000)\n");
  CHECK_THROWS_AS(step_time(*schedule), InputError);
}

// Only the second turn comes near, though the finding names the first.
constexpr std::string_view kLateRace = R"(
params: {last: 100us}
streams: [side]
buffers: {x: 4}
timing: {launch: 0us}
program:
  - for time in [10us, last]:
      - with side:
          - kernel("read", reads=x[0:2], time=time)
      - kernel("other", time=100us)
      - kernel("write", writes=x[1:4])
      - synchronize()
)";

TEST_CASE("a race fires when any of its pairs overlaps", "[simulate]") {
  const auto race = [](const char* last) {
    return simulated(kLateRace, {{"last", last}}).races.at(0);
  };
  CHECK(race("70us").nearest.value().margin == 30 * kUs);
  CHECK(race("70us").threshold == 100 * kUs);
  CHECK(race("100us").fired == 0);
  CHECK(race("101us").fired == 1);
  CHECK(race("101us").threshold == 100 * kUs);
}

TEST_CASE("a use-after-free fires when the next block is written too soon", "[simulate]") {
  const SimulationReport result = simulated(R"(
streams: [side]
timing: {launch: 0us}
program:
  - x = empty(4)
  - with side:
      - kernel("slow", writes=x, time=100us)
  - free(x)
  - kernel("other", time=60us)
  - y = empty(4)
  - kernel("next", writes=y)
)");
  CHECK(result.races.at(0).nearest.value().margin == -40 * kUs);
  CHECK(result.races.at(0).threshold == 60 * kUs);
}

TEST_CASE("a race with a member of a batch is timed as the batch's", "[simulate]") {
  const SimulationReport result = simulated(R"(
ranks: 2
streams: [side]
buffers: {x: 4, y: 4}
timing: {launch: 0us}
program:
  - kernel("slow", writes=y, time=100us)
  - with side:
      - kernel("other", time=60us)
      - with batch():
          - all_reduce(x)
          - all_reduce(y)
)");
  CHECK(result.races.at(0).nearest.value().margin == -40 * kUs);
  CHECK(result.races.at(0).threshold == 60 * kUs);
}

TEST_CASE("runs count how often a race fires, and each seed replays its run", "[simulate]") {
  SimulationReportOptions options{{{{}, kMillion / 10, 7}}, true, 200};
  const SimulationReport many = simulated(kLateRace, {}, options);
  CHECK(many.races.at(0).fired > 70);  // it is a toss-up
  CHECK(many.races.at(0).fired < 130);
  CHECK(many.spread.steps.front() >= 198 * kUs);
  CHECK(many.spread.steps.front() < many.spread.steps.back());
  options.runs = 1;
  options.simulate.timings.seed = many.races.at(0).seed.value();
  CHECK(simulated(kLateRace, {}, options).races.at(0).fired == 1);
  // SplitMix64 and whole numbers give this on every machine.
  CHECK(jittered(1'000'000, {{}, kMillion / 10, 7}, 3) == 944519);
}

TEST_CASE("choices take their first outcome unless seeded", "[simulate]") {
  constexpr std::string_view kChoice = "program:\n  - kernel(\"k\", time=choose([95us, 195us]))\n";
  CHECK(simulated(kChoice).simulation.usage.overall.step == 100 * kUs);
  const Spread spread = simulated(kChoice, {}, {{}, true, 20}).spread;
  CHECK(spread.steps.front() == 100 * kUs);
  CHECK(spread.steps.back() == 200 * kUs);
}

std::shared_ptr<const Schedule> randomly_timed(std::uint64_t seed,
                                               const testing::RandomSpecOptions& options) {
  auto schedule = std::make_shared<Schedule>(*schedule_of(testing::random_spec(seed, options)));
  Random random(seed);
  for (auto& shared : schedule->programs) {
    auto program = std::make_shared<Program>(*shared);
    for (Call& call : program->calls) {
      if (call.is_work()) call.duration = static_cast<Nanoseconds>(1 + random.below(50 * kUs));
    }
    shared = program;
  }
  return schedule;
}

// The longest path to each vertex, by relaxing every edge until nothing moves.
std::vector<Nanoseconds> longest_paths(const HappensBefore& graph) {
  const auto weight = [&](Vertex v) -> Nanoseconds {
    if (graph.is_match_set(v)) return 0;
    const Point point = graph.point(v);
    const Call& call = graph.schedule().program_of(point.rank).calls[point.call];
    if (!call.is_work() || point.phase == Phase::Start) return 0;
    if (point.phase == Phase::End) return call.duration;
    return graph.schedule().program_of(point.rank).is_host(call.stream) ? 0
                                                                        : graph.schedule().launch;
  };
  std::vector<Nanoseconds> times(graph.size());
  for (Vertex v = 0; v < graph.size(); ++v) times[v] = weight(v);
  for (bool moved = true; std::exchange(moved, false);) {
    for (const Vertex v : graph.order()) {
      for (const Edge& edge : graph.successors(v)) {
        const Nanoseconds time = times[v] + weight(edge.target);
        moved = moved || time > times[edge.target];
        times[edge.target] = std::max(times[edge.target], time);
      }
    }
  }
  return times;
}

TEST_CASE("times are the longest paths of the happens-before graph", "[simulate]") {
  int finished = 0;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    const auto schedule = randomly_timed(seed, {});
    const Matching matching(*schedule, SymmetryClasses::singletons(*schedule));
    const HappensBefore graph(*schedule, matching);
    const Simulation run = simulated(*schedule);
    REQUIRE((run.ending == Ending::Hung) == (graph.order().size() < graph.size()));
    if (run.ending != Ending::Finished) continue;
    ++finished;
    std::vector<Nanoseconds> expected = longest_paths(graph);
    expected.resize(graph.vertex_of_match_set(0));
    std::vector<Nanoseconds> times;
    for (Vertex v = 0; v < expected.size(); ++v) {
      const Point point = graph.point(v);
      times.push_back(run.timeline.value().at(point.rank, point.call, point.phase));
    }
    REQUIRE(times == expected);

    for (const WaitCost& wait : run.waits) {
      Timings without;
      without.without = schedule->program_of(wait.first.rank).calls[wait.first.call].statement;
      REQUIRE(wait.cost == run.usage.overall.step - step_time(*schedule, without).value());
    }
  }
  CHECK(finished > 100);
}

// Over all the pairs of a race's two statements that the graph leaves unordered.
Nanoseconds least_margin(const Finding& race, const HappensBefore& graph,
                         const Timeline& timeline) {
  const Program& program = race.run->program_of(0);
  const auto conflict = [&](CallId a, CallId b) {
    for (const Access& x : program.accesses_of(a)) {
      for (const Access& y : program.accesses_of(b)) {
        const bool first = race.kind == FindingKind::WriteAfterRead ? x.reads() : x.writes();
        const bool second = race.kind == FindingKind::ReadAfterWrite ? y.reads() : y.writes();
        if (x.overlaps(y) && first && second) return true;
      }
    }
    return false;
  };
  Nanoseconds least = INT64_MAX;
  for (CallId a = 0; a < program.calls.size(); ++a) {
    if (program.calls[a].statement != program.calls[race.ops[0].call].statement) continue;
    std::vector<bool> after(graph.size());
    after[graph.vertex(0, a, Phase::End)] = true;
    for (const Vertex v : graph.order()) {
      for (const Edge& edge : graph.successors(v))
        after[edge.target] = after[edge.target] || after[v];
    }
    for (CallId b = a + 1; b < program.calls.size(); ++b) {
      if (program.calls[b].statement == program.calls[race.ops[1].call].statement &&
          conflict(a, b) && !after[graph.vertex(0, b, Phase::Start)]) {
        least = std::min(least, timeline.at(0, b, Phase::Start) - timeline.at(0, a, Phase::End));
      }
    }
  }
  return least;
}

TEST_CASE("every memory fault is timed, and a race by its nearest pair", "[simulate]") {
  testing::RandomSpecOptions options{1, 1, 20};
  options.hangs = false;
  int races = 0;
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    const auto schedule = randomly_timed(seed, options);
    const std::vector<Finding> findings = check(schedule).findings;
    const Matching matching(*schedule, SymmetryClasses::of(*schedule));
    const HappensBefore graph(*schedule, matching);
    const Simulator simulator(*schedule);
    const Timeline timeline = simulator.run();
    const auto nearest = RaceTimer(simulator, findings, {}).nearest(timeline);
    for (std::size_t f = 0; f < findings.size(); ++f) {
      REQUIRE(nearest[f].has_value() == is_memory_fault(findings[f].kind));
      if (!is_race(findings[f].kind)) continue;
      ++races;
      REQUIRE(nearest[f].value().margin == least_margin(findings[f], graph, timeline));
    }
  }
  CHECK(races > 50);
}

}  // namespace
}  // namespace streamproof
