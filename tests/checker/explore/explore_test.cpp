#include "checker/explore/explore.hpp"

#include <fmt/core.h>

#include "tests/helpers/catch.hpp"
#include "tests/helpers/program.hpp"
#include "tests/helpers/specs.hpp"

namespace streamproof {
namespace {

using testing::instance_of;

spec::Instance zero2(const std::string& name, int buckets, int ranks = 1) {
  return spec::Spec::load(testing::source_path("specs/zero/" + name + ".yaml"))
      .instantiate({{"buckets", std::to_string(buckets)}, {"ranks", std::to_string(ranks)}});
}

std::string counts(const ExploreResult& result) {
  return fmt::format("{} in {}, {} corrupt", result.interleavings.value_or("null"),
                     result.classes.value_or("null"), result.corrupt);
}

std::vector<std::string> damage_texts(const ExploreResult& result) {
  std::vector<std::string> texts;
  for (const explorer::Outcome& outcome : result.outcomes) {
    for (const explorer::Damage& damage : outcome.damage) {
      const Buffer& buffer = outcome.run->program_of(damage.ranks[0]).buffers[damage.range.buffer];
      texts.push_back(fmt::format("{}[{}:{}] {}", outcome.run->text(buffer.name),
                                  damage.range.begin, damage.range.end,
                                  to_string(damage.contents)));
    }
  }
  return texts;
}

TEST_CASE("ZeRO-2 has the known numbers of interleavings and classes", "[explore]") {
  CHECK(counts(explore(zero2("zero2-5606", 4))) == "27 in 1, 0 corrupt");
  CHECK(counts(explore(zero2("zero2-5606", 8))) == "2187 in 1, 0 corrupt");
  CHECK(counts(explore(zero2("zero2-before-5606", 4))) == "55 in 9, 8 corrupt");
  const ExploreResult racy = explore(zero2("zero2-before-5606", 8));
  CHECK(counts(racy) == "43263 in 1429, 1428 corrupt");
  CHECK(racy.visited == 1429);
  CHECK(racy.outcomes.size() == 20);
  CHECK(racy.verdict == Verdict::Unsafe);

  const ExploreResult plain = explore(zero2("zero2-before-5606", 4), {.reduce = false});
  CHECK(counts(plain) == "55 in 9, 8 corrupt");
  CHECK(plain.visited == 55);
}

TEST_CASE("interleavings are counted past 64 bits", "[explore]") {
  // 3 to the 59th.
  CHECK(explore(zero2("zero2-5606", 60)).interleavings == "14130386091738734504764811067");
  // 100! / (20!)^5, whose 21^5 prefixes are never listed.
  CHECK(explore(instance_of(R"(
streams: [a, b, c, d]
program:
  - kernel("first")
  - synchronize()
  - for s in [default, a, b, c, d]:
      - with s:
          - for i in range(20):
              - kernel("k")
)"))
            .interleavings ==
        "1094915415525119820987225688309818220883072063883928031640993360000");
}

TEST_CASE("the ranks' calls of one collective are not ordered with each other", "[explore]") {
  // Either rank's `after` may precede the other's all_reduce, but not the other's `before`.
  CHECK(counts(explore(instance_of(R"(
ranks: 2
buffers: {x: 1}
program:
  - kernel("before", writes=x)
  - all_reduce(x)
  - kernel("after", reads=x)
)"))) == "18 in 1, 0 corrupt");
}

TEST_CASE("outcomes say what memory holds and what kernels read", "[explore]") {
  const std::vector<std::string> racy = damage_texts(explore(zero2("zero2-before-5606", 3)));
  CHECK(racy ==
        std::vector<std::string>{"shard[0:2048] backward2 from rank 0 in place of backward0"});

  CHECK(damage_texts(explore(instance_of(R"(
streams: [side]
buffers: {x: 2}
program:
  - kernel("produce", writes=x)
  - with side:
      - kernel("consume", reads=x[1])
)"))) == std::vector<std::string>{"x[4:8] zeros in place of produce from rank 0"});

  CHECK(damage_texts(explore(instance_of(R"(
streams: [side]
buffers: {x: 1}
program:
  - kernel("clip", updates=x)
  - with side:
      - kernel("scale", updates=x)
)"))) ==
        std::vector<std::string>{"x[0:4] what scale (line 7) wrote in place of its first contents",
                                 "x[0:4] its first contents in place of what clip (line 5) wrote"});
}

TEST_CASE("a use-after-free corrupts the only class", "[explore]") {
  const ExploreResult result = explore(instance_of(R"(
streams: [side]
buffers: {out: 2}
program:
  - old = empty(2)
  - kernel("first", writes=old)
  - side.wait_stream(default)
  - with side:
      - out.copy_(old)
  - free(old)
  - new = empty(2)
  - kernel("second", writes=new)
)"));
  CHECK(counts(result) == "2 in 1, 1 corrupt");
  CHECK(damage_texts(result) ==
        std::vector<std::string>{"out[0:8] second from rank 0 in place of first"});
}

TEST_CASE("a search that did not finish is never safe", "[explore]") {
  const spec::Instance safe = zero2("zero2-5606", 8);
  const auto ending = [&](const ExploreOptions& options) {
    const ExploreResult result = explore(safe, options);
    CHECK(result.verdict == Verdict::Incomplete);
    CHECK(counts(result) == "null in null, 0 corrupt");
    return result.ending;
  };
  CHECK(ending({.reduce = false, .budget = {.visits = 100}}) == explorer::StopReason::MaxClasses);
  CHECK(ending({.seed = 1, .budget = {.visits = 10}}) == explorer::StopReason::Sampled);
  CHECK(ending({.budget = {.time = std::chrono::seconds(0)}}) == explorer::StopReason::Timeout);
  CHECK(ending({.budget = {.go_on = [](std::uint64_t) { return false; }}}) ==
        explorer::StopReason::Interrupted);

  const spec::Instance racy = zero2("zero2-before-5606", 4);
  const ExploreResult cut = explore(racy, {.budget = {.visits = 8}});
  CHECK(cut.verdict == Verdict::Unsafe);
  CHECK(cut.visited == 8);
  CHECK_FALSE(cut.classes);
  CHECK(explore(racy, {.budget = {.visits = 9}}).classes == "9");
}

TEST_CASE("a seed gives the same runs each time", "[explore]") {
  const auto sample = [](std::uint64_t seed) {
    return explore(zero2("zero2-before-5606", 12, 2), {.seed = seed, .budget = {.visits = 50}});
  };
  const ExploreResult first = sample(7);
  CHECK(first.visited == 50);
  CHECK(first.corrupt > 0);
  CHECK(damage_texts(first) == damage_texts(sample(7)));
  CHECK(damage_texts(first) != damage_texts(sample(8)));
}

TEST_CASE("there are no counts with a hang or with choices", "[explore]") {
  const ExploreResult hang = explore(instance_of(R"(
ranks: 2
program:
  - if rank == 0:
      - barrier()
)"));
  CHECK(counts(hang) == "null in null, 0 corrupt");
  REQUIRE(hang.findings.size() == 1);
  CHECK(hang.findings[0].kind == FindingKind::Deadlock);

  const ExploreResult chosen = explore(instance_of(R"(
program:
  - for i in range(choose([1, 2])):
      - kernel("k")
)"));
  CHECK(counts(chosen) == "null in null, 0 corrupt");
  CHECK(chosen.verdict == Verdict::Safe);
}

}  // namespace
}  // namespace streamproof
