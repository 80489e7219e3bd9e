#include "checker/coverage/coverage.hpp"

#include "tests/helpers/catch.hpp"
#include "tests/helpers/specs.hpp"

namespace streamproof {
namespace {

constexpr std::string_view kSideReduction = R"(ranks: 2
params: {serial: false}
streams: [side, idle]
buffers: {x: 4, y: 4}
program:
  - kernel("fill", writes=x)
  - side.wait_stream(default)
  - with side:
      - all_reduce(x)
  - if serial:
      - default.wait_stream(side)
  - kernel("other", writes=y)
  - default.wait_stream(side)
  - kernel("use", reads=x)
  - synchronize()
)";

std::vector<std::uint32_t> needed_lines(const Schedule& run, const Coverage& coverage) {
  std::vector<std::uint32_t> lines;
  lines.reserve(coverage.needed_waits.size());
  for (const StatementId wait : coverage.needed_waits)
    lines.push_back(run.symbols->statement(wait).line);
  return lines;
}

TEST_CASE("coverage counts streams, needed waits and overlap", "[coverage]") {
  const auto run = testing::schedule_of(kSideReduction);
  const Coverage coverage = coverage_of(*run);
  CHECK(coverage.streams == 2);
  CHECK(coverage.overlaps);
  CHECK(coverage.concurrency.concurrent == 2);
  CHECK(needed_lines(*run, coverage) == std::vector<std::uint32_t>{7, 13});
  CHECK(coverage.all_waits_tried);
  CHECK_FALSE(coverage_of(*run, {}, {}, 1).all_waits_tried);
}

TEST_CASE("streams that take turns overlap nothing", "[coverage]") {
  const auto run = testing::schedule_of(kSideReduction, {{"serial", "true"}});
  const Coverage coverage = coverage_of(*run);
  CHECK_FALSE(coverage.overlaps);
  CHECK(needed_lines(*run, coverage) == std::vector<std::uint32_t>{7});
}

}  // namespace
}  // namespace streamproof
