// With many unlike ranks, paths that leave a rank are first sought among a few of its peers.
#include <string>

#include "checker/check/check.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/specs.hpp"

namespace streamproof::testing {
namespace {

// Only a message that goes round each ring keeps its first rank from refilling `x` too soon. The
// rank `hasty` passes it on before it has come.
constexpr std::string_view kRingsOfMessages = R"(
ranks: 160
params: {ring: 2, hasty: -1}
streams: [side]
groups: {back: 0}
buffers: {x: 8, y: 8, z: 8}
program:
  - first = rank - rank % ring
  - for i in range(3):
      - if rank == first:
          - kernel("fill", writes=x)
          - side.wait_stream(default)
          - with side:
              - kernel("use", reads=x)
              - send(y, dst=rank + 1)
          - recv(z, src=first + ring - 1, group=back)
      - elif rank < first + ring - 1:
          - recv(y, src=rank - 1)
          - send(y, dst=rank + 1)
      - else:
          - with side if rank == hasty else default:
              - recv(y, src=rank - 1)
          - send(z, dst=first, group=back)
)";

TEST_CASE("round trips among many ranks are found, near or far") {
  const std::string ring = GENERATE("2", "10", "80");
  CHECK(check(instance_of(kRingsOfMessages, {{"ring", ring}})).verdict == Verdict::Safe);
}

TEST_CASE("one rank among many that lacks its round trip is found") {
  const int ring = GENERATE(2, 10, 80);
  const CheckResult result =
      check(instance_of(kRingsOfMessages, {{"ring", std::to_string(ring)}, {"hasty", "159"}}));
  REQUIRE(result.findings.size() == 1);
  CHECK(result.findings[0].kind == FindingKind::WriteAfterRead);
  CHECK(result.findings[0].rank == static_cast<RankId>(160 - ring));
  CHECK(result.findings[0].rank_count == 1);
  CHECK(result.findings[0].count == 2);
}

TEST_CASE("a round trip through collectives of all ranks takes work in proportion to the ranks") {
  constexpr std::string_view kTwoCommunicators = R"(
streams: [side]
groups: {second: 0}
buffers: {x: ranks, y: 8, z: 8}
program:
  - for i in range(3):
      - with side:
          - kernel("use", reads=x[rank])
          - all_reduce(y)
      - if rank % 2 == 0:
          - default.wait_stream(side)
      - all_reduce(z, group=second)
      - kernel("fill", writes=x[rank])
      - side.wait_stream(default)
)";
  const CheckResult few = check(instance_of(kTwoCommunicators, {{"ranks", "40"}}));
  const CheckResult many = check(instance_of(kTwoCommunicators, {{"ranks", "400"}}));
  CHECK(few.verdict == Verdict::Safe);
  CHECK(many.verdict == Verdict::Safe);
  CHECK(many.work < 11 * few.work);
}

}  // namespace
}  // namespace streamproof::testing
