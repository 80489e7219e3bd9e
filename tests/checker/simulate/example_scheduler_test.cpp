// Example runs are judged by the explorer's machine, which shares no ordering code with the graph.
#include <algorithm>

#include "checker/check/check.hpp"
#include "checker/machine/witness.hpp"
#include "checker/simulate/example_faults.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/random_spec.hpp"
#include "tests/helpers/specs.hpp"

namespace streamproof::example {
namespace {

// Work is one step to the machine. It is taken just after its start, or with `slow` at its end.
std::vector<Step> steps_of_example(const ExampleScheduler& scheduler, const ExampleRun& run,
                                   CallRef slow) {
  std::vector<std::pair<Nanoseconds, Step>> timed;
  const SymmetryClasses& symmetry = scheduler.graph().matching().symmetry();
  for (std::size_t c = 0; c < symmetry.size(); ++c) {
    const RankId rank = symmetry.representative(c);
    const std::vector<Call>& calls = scheduler.schedule().program_of(rank).calls;
    for (CallId id = 0; id < calls.size(); ++id) {
      const CallTimes times = run.of(rank, id);
      if (!calls[id].is_work() || times.arrival == CallTimes::kNever) continue;
      if (calls[id].kind != CallKind::Communication) {
        timed.push_back(
            {CallRef{rank, id} == slow ? 2 * times.end : 2 * times.arrival + 1, {rank, id}});
        continue;
      }
      timed.push_back({2 * times.arrival + 1, {rank, id, Step::Part::Start}});
      if (times.end != CallTimes::kNever)
        timed.push_back({2 * times.end, {rank, id, Step::Part::End}});
    }
  }
  std::stable_sort(timed.begin(), timed.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });
  std::vector<Step> steps(timed.size());
  std::transform(timed.begin(), timed.end(), steps.begin(),
                 [](const auto& one) { return one.second; });
  return steps;
}

TEST_CASE("example runs: a corrupting order is a witness, and an intended order is none",
          "[example]") {
  int races = 0;
  int reuses = 0;
  int intended = 0;
  int overtaken = 0;
  for (std::uint64_t seed = 0; seed < 1500; ++seed) {
    const std::string spec = testing::random_spec(seed);
    INFO(spec);
    for (const Finding& finding : check(testing::schedule_of(spec)).findings) {
      const std::optional<Inversion> pair = inversion_of(finding);
      if (!pair) continue;
      const ExampleScheduler scheduler(finding.run, SymmetryClasses::of(*finding.run));
      const auto flaw_of = [&](const ExampleRun& run) {
        const std::vector<Step> steps =
            steps_of_example(scheduler, run, {pair->rank, pair->earlier});
        return flaw_in_witness({"", {}, finding, pair, steps}).value_or("");
      };
      const CallPair calls{pair->rank, pair->earlier, pair->later, finding.range->buffer,
                           finding.reused_by};
      const auto corrupting = overlapping_run(scheduler, calls, {});
      REQUIRE(corrupting);
      REQUIRE(flaw_of(*corrupting).empty());
      ++(finding.reused_by == kNone ? races : reuses);

      if (const auto forced = inverted_run(scheduler, calls, {})) {
        REQUIRE(flaw_of(*forced).empty());
        const Nanoseconds signal = forced->of(calls.rank, calls.later).end;
        const CallTimes held = forced->of(calls.rank, calls.earlier);
        REQUIRE((held.end == CallTimes::kNever || signal < held.end));
        overtaken += signal < held.arrival ? 1 : 0;
      }

      const std::vector<RacingPair> pairs{{0, pair->earlier, pair->later}};
      const auto ordered = ordered_run(scheduler, pair->rank, pairs, {});
      if (!ordered) continue;  // the earlier call never ends
      REQUIRE(flaw_of(*ordered).starts_with("its steps do not lead"));
      ++intended;
    }
  }
  CHECK(races > 200);
  CHECK(reuses > 10);
  CHECK(overtaken > (races + reuses) * 8 / 10);
  CHECK(intended > (races + reuses) * 8 / 10);
}

TEST_CASE("example runs: ordered work cannot be made to overlap", "[example]") {
  const auto run = testing::schedule_of(R"(
streams: [side]
buffers: {x: 8}
program:
  - kernel("write", writes=x)
  - side.wait_stream(default)
  - with side:
      - kernel("read", reads=x)
  - kernel("other")
)");
  const ExampleScheduler scheduler(run, SymmetryClasses::of(*run));
  CHECK_FALSE(overlapping_run(scheduler, {0, 0, 2}, {}));
  CHECK_FALSE(inverted_run(scheduler, {0, 0, 2}, {}));
  const auto free_pair = overlapping_run(scheduler, {0, 2, 3}, {});
  REQUIRE(free_pair);
  CHECK(free_pair->of(0, 2).arrival == kUnitTime);
  CHECK(free_pair->of(0, 3).arrival == kUnitTime * 3 / 2);
  CHECK(free_pair->of(0, 2).end == kUnitTime * 3 / 2 + kUnitTime * 5 / 8);
}

}  // namespace
}  // namespace streamproof::example
