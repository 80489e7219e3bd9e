// Exact findings where the random schedules of oracle_test.cpp are thin: scale, budgets, causes.
#include "checker/check/check.hpp"

#include <fmt/core.h>

#include "api/diagnostics/describe.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/program.hpp"
#include "tests/helpers/specs.hpp"

namespace streamproof::testing {
namespace {

// `kind line,line rank xcount` for each finding, with `; ` between causes and ` + ` within one.
std::string findings_in_brief(const CheckResult& result) {
  std::string text;
  for (const Finding& finding : result.findings) {
    if (!text.empty()) text += finding.cause == (&finding)[-1].cause ? " + " : "; ";
    std::vector<std::string> lines;
    for (const Operation& op : finding.ops)
      lines.push_back(std::to_string(describe(*finding.run, op).site.line));
    text += fmt::format("{} {} r{} x{}", to_string(finding.kind), join(lines, ","), finding.rank,
                        finding.count);
  }
  return text;
}

std::string brief_check(std::string_view yaml, const spec::Settings& settings = {}) {
  return findings_in_brief(check(instance_of(yaml, settings)));
}

CheckResult check_catalogue(const std::string& name, const spec::Settings& settings,
                            const CheckOptions& options = {}) {
  return check(spec::Spec::load(source_path("specs/" + name)).instantiate(settings), options);
}

TEST_CASE("a race that a later writer hides is still found", "[check]") {
  CHECK(brief_check(R"(streams: [a]
buffers: {x: 8}
program:
  - with a:
      - kernel("first", writes=x)
      - kernel("second", writes=x)
  - kernel("reader", reads=x[7])
)") == "read-after-write 5,7 r0 x1 + read-after-write 6,7 r0 x1");
}

TEST_CASE("one statement can race with another under two names", "[check]") {
  CHECK(brief_check(R"(streams: [a]
buffers: {x: 2, scratch: 1}
program:
  - for i in range(2):
      - with a:
          - kernel("k", reads=x[i], writes=scratch)
  - kernel("late", writes=[x[1], scratch])
)") == "write-after-read 6,7 r0 x1 + write-after-write 6,7 r0 x1");
}

TEST_CASE("two missing waits are two causes", "[check]") {
  CHECK(brief_check(R"(streams: [a]
buffers: {x: 1, y: 1}
program:
  - kernel("fill_x", writes=x)
  - with a:
      - kernel("use_x", reads=x)
  - kernel("fill_y", writes=y)
  - with a:
      - kernel("use_y", reads=y)
)") == "read-after-write 4,6 r0 x1; read-after-write 7,9 r0 x1");
}

TEST_CASE("a failed assertion and the peers that it strands are one cause", "[check]") {
  CHECK(brief_check(R"(ranks: 3
buffers: {x: 1}
program:
  - assert rank != 2, "bad batch"
  - all_reduce(x)
)") == "assertion 4 r2 x1 + deadlock 5 r0 x1");
}

TEST_CASE("a wait is redundant only if it is on every rank and in every turn", "[check]") {
  constexpr std::string_view kSpec = R"(ranks: 2
params: {worker: 1}
streams: [a]
program:
  - for i in range(3):
      - if rank == worker and i == 1:
          - kernel("k")
      - a.wait_stream(default)
)";
  CHECK(brief_check(kSpec).empty());
  CHECK(brief_check(kSpec, {{"worker", "5"}}) == "redundant-sync 8 r0 x3");
}

TEST_CASE("a wait for a bare record orders no work", "[check]") {
  CHECK(brief_check("streams: [a]\nprogram:\n  - default.wait_event(a.record_event())\n") ==
        "redundant-sync 3 r0 x1");
}

TEST_CASE("sizes and the number of like ranks change no finding", "[check]") {
  const CheckResult result =
      check_catalogue("zero/zero2-before-5606.yaml", {{"size", "5e8"}, {"ranks", "16384"}});
  CHECK(findings_in_brief(result) ==
        findings_in_brief(check_catalogue("zero/zero2-before-5606.yaml", {})));
  REQUIRE(result.findings.size() == 2);
  CHECK(result.findings[0].count == 6);
  CHECK(result.findings[0].rank_count == 16384);
  CHECK(result.findings[0].range->end == 1'000'000'000);
  CHECK(check_catalogue("zero/zero2-5606.yaml", {{"ranks", "16384"}}).verdict == Verdict::Safe);
}

TEST_CASE("a wrong sum says what is there", "[check]") {
  const CheckResult result = check(instance_of(R"(ranks: 4
buffers: {x: 8}
program:
  - kernel("backward", writes=x)
  - all_reduce(x)
  - all_reduce(x[2:4])
  - assert_sum(x, ["backward"])
)"));
  REQUIRE(findings_in_brief(result) == "wrong-sum 7 r0 x1");
  CHECK(range_name(*result.findings[0].run, 0, *result.findings[0].range) == "x[2:4]");
  CHECK(result.findings[0].detail ==
        "holds backward 4 times from each of ranks 0-3, not once from each of ranks 0-3");
}

TEST_CASE("like ranks that choose alone are not permuted", "[check][choices]") {
  const CheckResult result = check_catalogue("hangs/uneven-last-step.yaml", {{"ranks", "256"}});
  REQUIRE(result.findings.size() == 1);
  CHECK(result.findings[0].kind == FindingKind::CollectiveMismatch);
  CHECK(result.exhaustive);
  CHECK(result.runs == 4);
}

TEST_CASE("polling is proved safe by merging states", "[check][choices]") {
  const CheckResult result = check_catalogue(
      "zero/zero3-prefetch.yaml", {{"fixed", "true"}, {"poll", "true"}, {"layers", "4"}});
  CHECK(result.verdict == Verdict::Safe);
}

TEST_CASE("one bad outcome among 2^60 paths is found", "[check][choices]") {
  constexpr std::string_view kSpec = R"(ranks: 8
params: {bad: 17}
streams: [a]
buffers: {x: 4}
program:
  - for i in range(60):
      - if choose([True, False]):
          - kernel("sparse", writes=x)
          - a.wait_stream(default)
      - else:
          - kernel("dense", writes=x)
          - if i != bad:
              - a.wait_stream(default)
      - with a:
          - all_reduce(x)
      - default.wait_stream(a)
)";
  const CheckResult unsafe = check(instance_of(kSpec));
  CHECK(findings_in_brief(unsafe) == "read-after-write 11,15 r0 x1");
  CHECK(unsafe.exhaustive);
  CHECK(check(instance_of(kSpec, {{"bad", "-1"}})).verdict == Verdict::Safe);
}

TEST_CASE("shared choices merge even where they change the communication", "[check][choices]") {
  CHECK(check(instance_of(R"(ranks: 8
buffers: {x: 4}
program:
  - for i in range(60):
      - if choose([True, False], same=True):
          - all_reduce(x)
)"))
            .verdict == Verdict::Safe);
}

TEST_CASE("a loop that a choice ends is safe, and one that nothing ends is refused",
          "[check][choices]") {
  CHECK(check(instance_of("program:\n  - while choose([True, False]):\n      - kernel(\"k\")\n"))
            .verdict == Verdict::Safe);
  Limits limits;
  limits.steps.value = 100'000;
  const spec::Spec endless = spec::Spec::parse(R"(program:
  - if choose([False, True]):
      - while True:
          - x = choose([1, 2])
)",
                                               "test.yaml", limits);
  CHECK_THROWS_AS(check(endless.instantiate()), InputError);
}

TEST_CASE("a search that runs out is incomplete, and warns of no wait", "[check][choices]") {
  CheckOptions options;
  options.budget = 5000;
  const CheckResult result = check(instance_of(R"(streams: [a]
program:
  - picks = [choose([0, 1]) for i in range(40)]
  - a.wait_stream(default)
  - assert sum(picks) < 40
)"),
                                   options);
  CHECK(result.verdict == Verdict::Incomplete);
  CHECK(result.findings.empty());
}

TEST_CASE("a harmless choice does not multiply the runs of a ring", "[check][choices]") {
  constexpr std::string_view kSpec = R"(ranks: 32
params: {early: false}
buffers: {x: 8, y: 8, z: 8}
program:
  - left, right = (rank - 1) % ranks, (rank + 1) % ranks
  - received = recv(y, src=left, async_op=True, group=world.pair(left))
  - if choose([False, early]):
      - received.wait()
  - send(x, dst=right, async_op=True, group=world.pair(right)).wait()
  - received.wait()
  - for i in range(12):
      - if choose([0, 1]):
          - kernel("log", writes=z)
)";
  CheckOptions options;
  options.merge_after = 0;
  CHECK(check(instance_of(kSpec), options).verdict == Verdict::Safe);
  options.budget = 2'000'000;
  CHECK(check(instance_of(kSpec, {{"ranks", "3"}, {"early", "true"}}), options).verdict ==
        Verdict::Unsafe);
}

TEST_CASE("one error does not use up the budget before each path has run", "[check][choices]") {
  CheckOptions options;
  options.budget = 4'000'000;
  const CheckResult result = check(instance_of(R"(ranks: 4
streams: [a]
buffers: {x: 8, z: 8}
program:
  - if choose([0, 1], same=True):
      - with a:
          - kernel("w", writes=z)
      - kernel("r", reads=z)
  - for l in range(5):
      - if choose([0, 1]):
          - all_reduce(x, tag=l)
)"),
                                   options);
  CHECK(contains(findings_in_brief(result), "read-after-write 7,8 r0 x1"));
}

TEST_CASE("merged states keep the largest count", "[check][choices]") {
  CHECK(brief_check(R"(streams: [a]
buffers: {x: 8}
program:
  - with a:
      - kernel("w", writes=x)
  - for i in range(30):
      - if choose([0, 1]):
          - kernel("r", reads=x)
)") == "read-after-write 5,8 r0 x30");
}

TEST_CASE("a copy there and back changes no sum", "[check][choices]") {
  CHECK(check(instance_of(R"(ranks: 64
buffers: {x: 8, y: 8}
program:
  - kernel("g", writes=x)
  - if choose([0, 1]):
      - y.copy_(x)
      - x.copy_(y)
  - all_reduce(x)
  - assert_sum(x, ["g"])
)"))
            .verdict == Verdict::Safe);
}

TEST_CASE("an unmatched batch is one finding", "[check]") {
  CHECK(brief_check(R"(ranks: 2
buffers: {x: 8, y: 8}
program:
  - if rank == 0:
      - with batch():
          - send(x, dst=1)
          - recv(y, src=1)
)") == "deadlock 6 r0 x1");
}

TEST_CASE("a shared choice needs lists of one length", "[check][choices]") {
  const spec::Instance instance =
      instance_of("ranks: 2\nprogram:\n  - x = choose(range(rank + 2), same=True)\n");
  CHECK_THROWS_AS(check(instance), InputError);
  CHECK_THROWS_AS(spec::resolve(instance), InputError);
}

TEST_CASE("a fingerprint survives moved lines and sizes, and tells buffers apart", "[check]") {
  const auto print = [](std::string_view header, std::string_view buffer) {
    const std::string yaml = fmt::format(R"({0}
streams: [a]
buffers: {{{1}: n}}
program:
  - kernel(f"fill{{n}}", writes={1})
  - with a:
      - kernel("use", reads={1})
)",
                                         header, buffer);
    return fingerprint(check(instance_of(yaml)).findings.at(0));
  };
  CHECK(print("params: {n: 4}", "x") == print("# moved\nranks: 3\nparams: {n: 99}", "x"));
  CHECK(print("params: {n: 4}", "x") != print("params: {n: 4}", "y"));
}

}  // namespace
}  // namespace streamproof::testing
