// The machine and the happens-before graph share no ordering rule, so each checks the other here.
#include <algorithm>

#include <fmt/core.h>

#include "checker/explore/explore.hpp"
#include "checker/machine/witness.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/random_spec.hpp"
#include "tests/helpers/shrink.hpp"
#include "tests/helpers/specs.hpp"
#include "traces/counterexample/file.hpp"

namespace streamproof {
namespace {

// Where cycles are entangled, any of them may be the one that is shown.
std::string error_lines(const std::vector<Finding>& findings) {
  std::vector<std::string> lines;
  bool cycle = false;
  bool certain = false;
  for (const Finding& finding : findings) {
    if (!is_error(finding.kind)) continue;
    if (finding.hang && !finding.hang->cycle.empty()) {
      cycle = true;
      certain = certain || finding.hang->certain;
      continue;
    }
    std::string& line = lines.emplace_back(fmt::format(
        "{} on rank {}, {} times, at", to_string(finding.kind), finding.rank, finding.count));
    for (const Operation& op : finding.ops) {
      const Call& call = finding.run->program_of(op.rank).calls[op.call];
      line += fmt::format(" {}", finding.run->symbols->statement(call.statement).line);
    }
  }
  std::sort(lines.begin(), lines.end());
  std::string text = !cycle ? "" : certain ? "a certain cycle\n" : "a possible cycle\n";
  for (const std::string& line : lines) text += line + "\n";
  return text;
}

std::string witness_trouble(const std::vector<Finding>& findings) {
  for (const Finding& finding : findings) {
    if (!is_error(finding.kind)) continue;
    try {
      const std::string text = traces::counterexample_text(make_counterexample(finding, "x", {}));
      const Counterexample read = traces::parse_counterexample(text, "x.json");
      if (const auto flaw = flaw_in_witness(read)) return *flaw;
      if (traces::counterexample_text(read) != text) return "a file does not round-trip";
    } catch (const std::exception& error) {
      return error.what();
    }
  }
  return {};
}

struct ExploreTally {
  int unsafe = 0;
  int safe = 0;
  int enumerated = 0;  // without reduction, to the end
  int several_classes = 0;
};

// Empty if all agree.
std::string explore_disagreement(const std::string& yaml, ExploreTally& tally) {
  constexpr std::uint64_t kMostVisits = 300;
  const spec::Instance instance = testing::instance_of(yaml);
  const CheckResult checked = check(instance);
  const std::string expected = error_lines(checked.findings);
  const ExploreResult reduced =
      explore(instance, {.budget = {.visits = instance.has_choices() ? UINT64_MAX : kMostVisits}});
  ++(expected.empty() ? tally.safe : tally.unsafe);
  if (error_lines(reduced.findings) != expected || reduced.verdict != checked.verdict) {
    return fmt::format("check:\n{}explore:\n{}", expected, error_lines(reduced.findings));
  }
  if (expected.empty() && (reduced.corrupt > 0 || reduced.classes_met != reduced.runs)) {
    return "a safe run has a corrupt class, or several";
  }
  if (std::string trouble = witness_trouble(checked.findings) + witness_trouble(reduced.findings);
      !trouble.empty()) {
    return trouble;
  }

  if (reduced.interleavings && reduced.interleavings->size() > 3) return {};
  const ExploreResult plain =
      explore(instance,
              {.reduce = false, .budget = {.visits = reduced.interleavings ? 1000 : kMostVisits}});
  if (plain.ending != explorer::StopReason::Finished) {
    return reduced.interleavings ? "more runs than interleavings" : "";
  }
  ++tally.enumerated;
  if (plain.classes_met > plain.runs) ++tally.several_classes;
  if (error_lines(plain.findings) != expected) {
    return fmt::format("check:\n{}without reduction:\n{}", expected, error_lines(plain.findings));
  }
  if (plain.interleavings && plain.interleavings != std::to_string(plain.visited)) {
    return fmt::format("{} interleavings, {} runs", *plain.interleavings, plain.visited);
  }
  if (reduced.ending == explorer::StopReason::Finished &&
      (plain.classes_met != reduced.visited || plain.corrupt != reduced.corrupt)) {
    return fmt::format("{} classes with {} corrupt, but reduced {} with {}", plain.classes_met,
                       plain.corrupt, reduced.visited, reduced.corrupt);
  }
  return {};
}

ExploreTally hold_explore_to_check(std::uint64_t first, std::uint64_t count,
                                   const testing::RandomSpecOptions& options) {
  ExploreTally tally;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    const std::string yaml = testing::random_spec(seed, options);
    if (explore_disagreement(yaml, tally).empty()) continue;
    const std::string small = testing::shrink(
        yaml, [&](const std::string& spec) { return !explore_disagreement(spec, tally).empty(); });
    FAIL("seed " << seed << "\n" << small << explore_disagreement(small, tally));
  }
  return tally;
}

TEST_CASE("explore, reduced and not, agrees with check on small specs", "[explore][property]") {
  const ExploreTally tally = hold_explore_to_check(0, 600, {.max_ranks = 3, .size = 6});
  CHECK(tally.safe > 100);
  CHECK(tally.unsafe > 100);
  CHECK(tally.enumerated > 200);
  CHECK(tally.several_classes > 20);
}

TEST_CASE("explore agrees with check on larger specs", "[explore][property]") {
  const ExploreTally tally = hold_explore_to_check(100'000, 150, {.size = 16});
  CHECK(tally.safe > 30);
  CHECK(tally.unsafe > 30);
}

TEST_CASE("explore agrees with check on specs with choices", "[explore][property]") {
  const ExploreTally tally = hold_explore_to_check(
      200'000, 200,
      {.max_ranks = 2, .size = 6, .choices = true, .queries = true, .choice_bits = 4});
  CHECK(tally.safe > 20);
  CHECK(tally.unsafe > 20);
}

}  // namespace
}  // namespace streamproof
