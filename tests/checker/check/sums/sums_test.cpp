// Sums that are added up in another order than the program's, and ranks that share their matching.
#include "checker/check/check.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/specs.hpp"

namespace streamproof::testing {
namespace {

std::vector<std::string> sum_faults(std::string_view yaml, const spec::Settings& settings = {}) {
  std::vector<std::string> details;
  for (const Finding& finding : check(instance_of(yaml, settings)).findings)
    details.push_back(finding.kind == FindingKind::WrongSum ? finding.detail : "another kind");
  return details;
}

TEST_CASE("a long chain of additions keeps each term once", "[sums]") {
  constexpr std::string_view kSpec = R"(ranks: 2
params: {skipped: -1, repeated: -1}
buffers: {x: 8}
program:
  - for b in range(3000):
      - for _ in range(0 if b == skipped else 2 if b == repeated else 1):
          - kernel(f"g{b}", adds=x)
  - all_reduce(x)
  - assert_sum(x, [f"g{b}" for b in range(3000)])
)";
  CHECK(sum_faults(kSpec).empty());
  CHECK(sum_faults(kSpec, {{"skipped", "1234"}}) == std::vector<std::string>{"lacks g1234"});
  CHECK(sum_faults(kSpec, {{"repeated", "2999"}}) ==
        std::vector<std::string>{
            "holds g2999 twice from each of ranks 0-1, not once from each of ranks 0-1"});
}

TEST_CASE("a sum that is read twice, or in part, keeps its own value", "[sums]") {
  CHECK(sum_faults(R"(ranks: 1
buffers: {x: 4, y: 4, z: 2}
program:
  - kernel("a", adds=x)
  - y.copy_(x)
  - kernel("b", adds=x[2:])
  - kernel("c", adds=y)
  - z.add_(y[1:3])
  - x.add_(y)
  - assert_sum(x[:2], ["a", "a", "c"])
  - assert_sum(x[2:], ["a", "a", "b", "c"])
  - assert_sum(z, ["a", "c"])
  - assert_sum(y, ["a"])
)") == std::vector<std::string>{"holds c once from rank 0, which does not belong"});
}

TEST_CASE("one rank's wrong slice is found among ranks that communicate alike", "[sums]") {
  const CheckResult result = check(instance_of(R"(ranks: 8
buffers: {all: 8, own: 1}
program:
  - for r in range(8):
      - kernel(f"part{r}", writes=all[r])
  - all_reduce(all)
  - own.copy_(all[4 if rank == 5 else rank])
  - assert_sum(own, f"part{rank}")
)"));
  REQUIRE(result.findings.size() == 1);
  CHECK(result.findings[0].kind == FindingKind::WrongSum);
  CHECK(result.findings[0].rank == 5);
  CHECK(result.findings[0].rank_count == 1);
}

}  // namespace
}  // namespace streamproof::testing
