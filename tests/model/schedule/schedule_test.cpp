#include "model/order/clocks.hpp"
#include "model/order/reuse.hpp"
#include "model/schedule/rewriter.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/specs.hpp"

namespace streamproof::testing {
namespace {

constexpr std::string_view kEveryLink = R"(ranks: 2
streams: [side]
buffers: {x: 8, y: 4}
program:
  - kernel("fill", writes=x)
  - done = default.record_event()
  - side.wait_event(done)
  - with side:
      - t = empty(4)
      - reduce_scatter(y, x)
  - t.record_stream(default)
  - free(t)
  - assert_sum(y, "fill")
)";
enum : std::uint8_t { kFill, kRecord, kWait, kAllocate, kScatter };

std::string complaint_after_change(const std::function<void(Program&)>& change) {
  Schedule schedule = *schedule_of(kEveryLink);
  Program program = schedule.program_of(0);
  change(program);
  schedule.programs[0] = std::make_shared<const Program>(program);
  try {
    verify(schedule);
  } catch (const BrokenInvariant& broken) {
    return broken.what();
  }
  return "accepted";
}

// Copies each call that `edit` does not say it has dealt with.
Program rewritten(const std::function<bool(ProgramRewriter&, CallId)>& edit) {
  const Schedule schedule = rewrite(*schedule_of(kEveryLink), [&](ProgramRewriter& rewriter) {
    for (CallId id = 0; id < rewriter.old().calls.size(); ++id) {
      if (!edit(rewriter, id)) rewriter.copy(id);
    }
  });
  verify(schedule);
  return schedule.program_of(0);
}

bool scatter_follows_fill(const Program& program) {
  Clocks clocks(program);
  clocks.advance();
  const Call& scatter = program.calls[program.transfers[0].call];
  return clocks.of_stream(scatter.stream).follows(program.default_stream(0), kFill);
}

TEST_CASE("the verifier names what is broken", "[schedule]") {
  CHECK(complaint_after_change([](Program&) {}) == "accepted");
  CHECK(complaint_after_change([](Program& p) { std::swap(p.calls[kRecord], p.calls[kWait]); }) ==
        "call 1 has an impossible operand");
  CHECK(complaint_after_change([](Program& p) { p.accesses[0].end += 4; }) ==
        "access 0 is outside its buffer");
  CHECK(complaint_after_change([](Program& p) { p.transfers[0].call = kFill; }) ==
        "transfer 0 names another call");
  CHECK(complaint_after_change([](Program& p) { p.transfers[0].count = 4; }) ==
        "transfer 0 has operands that do not fit its kind and count");
  CHECK(complaint_after_change([](Program& p) { ++p.events; }) == "program 0 miscounts its events");
  CHECK(complaint_after_change([](Program& p) { p.streams[2].kind = Stream::Kind::Host; }) ==
        "stream 2 is not of the latest host");
  CHECK(complaint_after_change([](Program& p) {
          p.streams[2] = {0, Stream::Kind::Blocking, 1};
        }) == "stream 2 is blocking, and its device has no default stream");
}

TEST_CASE("a rewrite that only copies changes nothing", "[schedule]") {
  CHECK(rewritten([](ProgramRewriter&, CallId) { return false; }) ==
        schedule_of(kEveryLink)->program_of(0));
}

TEST_CASE("a removed wait orders nothing, and the other calls keep their ids", "[schedule]") {
  const Program program = rewritten([](ProgramRewriter& rewriter, CallId id) {
    if (id == kWait) rewriter.remove(id);
    return id == kWait;
  });
  CHECK(program.calls[kWait].kind == CallKind::Nop);
  CHECK(program.transfers[0].call == kScatter);
  CHECK_FALSE(scatter_follows_fill(program));
}

TEST_CASE("what follows an inserted record or a dropped access is renumbered", "[schedule]") {
  const Program program = rewritten([](ProgramRewriter& rewriter, CallId id) {
    if (id != kFill) return false;
    rewriter.copy(id, false);
    rewriter.insert(id).record(2);
    return true;
  });
  CHECK(program.calls[kWait + 1].event() == 1);
  CHECK(program.buffers.back().allocation == kAllocate + 1);
  CHECK(program.transfers[0].call == kScatter + 1);
  CHECK(program.transfers[0].input == 0);
  CHECK(scatter_follows_fill(program));
}

TEST_CASE("absent ranks share one empty program, and a caveat is kept once", "[schedule]") {
  const auto symbols = std::make_shared<Symbols>();
  Program program = empty_program(*symbols);
  ProgramBuilder(program, {symbols->add({})}).sync_device();
  ScheduleBuilder builder("job", Schedule::Origin::Recording, symbols);
  builder.set_rank_count(3);
  builder.set_rank(1, {}, std::make_shared<const Program>(program));
  builder.add_caveat({"twice"});
  builder.add_caveat({"twice"});
  const Schedule schedule = std::move(builder).finish();
  verify(schedule);
  CHECK(schedule.programs.size() == 2);
  CHECK(schedule.program_of(1) == program);
  CHECK(schedule.program_of(2).calls.empty());
  CHECK(schedule.caveats.size() == 1);
}

TEST_CASE("a marked block is guarded by the last call that its stream was given", "[schedule]") {
  const auto schedule = schedule_of(R"(ranks: 1
streams: [side, idle]
program:
  - t = empty(4)
  - with side:
      - kernel("use", reads=t)
  - side.wait_event(Event())
  - kernel("own", reads=t)
  - for s in [side, idle, default]:
      - t.record_stream(s)
  - free(t)
  - with side:
      - kernel("too late")
)");
  CHECK(reuse_guards(schedule->program_of(0)) == std::map<BufferId, std::vector<CallId>>{{0, {1}}});
  CHECK(release_of(schedule->program_of(0), 0) == 7);
}

}  // namespace
}  // namespace streamproof::testing
