#include "checker/explore/explore.hpp"
#include "checker/simulate/simulate.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/specs.hpp"

namespace streamproof::testing {
namespace {

TEST_CASE("a poll that throws ends each kind of long work", "[budget]") {
  struct Ended {};
  const Poll end = [] { throw Ended(); };
  const std::string yaml = R"(ranks: 1
streams: [side]
program:
  - kernel("first", time=choose([1ms, 2ms]))
  - side.wait_stream(default)
  - with side:
      - kernel("second", time=1ms)
)";
  const auto schedule = schedule_of(yaml);
  CHECK_THROWS_AS(check(instance_of(yaml), {.poll = end}), Ended);
  CHECK_THROWS_AS(check(schedule, {}, end), Ended);
  CHECK_THROWS_AS(explore(instance_of(yaml), {.choices = {.poll = end}}), Ended);
  CHECK_THROWS_AS(explore(schedule, {}, {.choices = {.poll = end}}), Ended);
  CHECK_THROWS_AS(simulate(*schedule, {.poll = end}), Ended);
}

}  // namespace
}  // namespace streamproof::testing
