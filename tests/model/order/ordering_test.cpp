// The rules that no spec of the catalogue depends on. scripts/mutate-ordering shows what is
// missing.
#include "model/order/graph.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/specs.hpp"

namespace streamproof::testing {
namespace {

bool comes_before(const HappensBefore& graph, Vertex first, Vertex second) {
  std::vector<bool> later(graph.size());
  later[first] = true;
  for (const Vertex vertex : graph.order()) {
    for (const Edge& edge : graph.successors(vertex)) {
      if (later[vertex] && edge.reason != Reason::Rendezvous) later[edge.target] = true;
    }
  }
  return later[second];
}

// Of two ranks' first calls: `0>1` if rank 1's end follows rank 0's start, and so on.
std::string data_order(const Schedule& schedule) {
  const Matching matching(schedule, SymmetryClasses::singletons(schedule));
  const HappensBefore graph(schedule, matching);
  REQUIRE(matching.all_matched());
  const auto orders = [&](RankId from, RankId to) {
    return comes_before(graph, graph.vertex(from, 0, Phase::Start),
                        graph.vertex(to, 0, Phase::End));
  };
  return std::string(orders(0, 1) ? "0>1 " : "") + (orders(1, 0) ? "1>0 " : "");
}

// Specs cannot say `gather` or `scatter`, so the kind is put in afterwards.
std::string data_order(TransferKind kind, const std::string& root = "0") {
  Schedule schedule =
      *schedule_of("{ranks: 3, buffers: {x: 4}, program: ['broadcast(x, " + root + ")']}");
  for (std::shared_ptr<const Program>& program : schedule.programs) {
    Program changed = *program;
    changed.transfers.at(0).kind = kind;
    program = std::make_shared<const Program>(std::move(changed));
  }
  return data_order(schedule);
}

TEST_CASE("a rank's end follows the start of each rank whose data it takes, and no other",
          "[ordering]") {
  for (const TransferKind kind :
       {TransferKind::AllReduce, TransferKind::ReduceScatter, TransferKind::AllGather,
        TransferKind::AllToAll, TransferKind::Barrier}) {
    INFO(to_string(kind));
    CHECK(data_order(kind) == "0>1 1>0 ");
  }
  CHECK(data_order(TransferKind::Broadcast) == "0>1 ");
  CHECK(data_order(TransferKind::Scatter) == "0>1 ");
  CHECK(data_order(TransferKind::Reduce) == "1>0 ");
  CHECK(data_order(TransferKind::Gather) == "1>0 ");
  CHECK(data_order(TransferKind::Other).empty());
  CHECK(data_order(*schedule_of(
            "{ranks: 2, buffers: {x: 4}, program: ['recv(x, 0) if rank else send(x, 1)']}")) ==
        "0>1 ");
}

TEST_CASE("a rooted collective does not order the other ranks with each other", "[ordering]") {
  for (const TransferKind kind : {TransferKind::Broadcast, TransferKind::Scatter,
                                  TransferKind::Reduce, TransferKind::Gather}) {
    INFO(to_string(kind));
    CHECK(data_order(kind, "2").empty());
  }
}

// Whether the program's first work ends before its last starts.
bool first_work_precedes_last(const std::string& statements) {
  const auto schedule = schedule_of(
      "{ranks: 2, streams: {side: {}, one: {blocking: true}, two: {blocking: true}}, "
      "buffers: {x: 4}, program: [" +
      statements + "]}");
  const std::vector<Call>& calls = schedule->program_of(0).calls;
  const auto last = static_cast<CallId>(calls.size() - 1);
  REQUIRE((calls.front().is_work() && calls.back().is_work()));
  const Matching matching(*schedule, SymmetryClasses::of(*schedule));
  const HappensBefore graph(*schedule, matching);
  return comes_before(graph, graph.vertex(0, 0, Phase::End), graph.vertex(0, last, Phase::Start));
}

TEST_CASE("a barrier's handle holds the host back, and no other handle does", "[ordering]") {
  const auto after = [](const std::string& call) {
    return first_work_precedes_last("'kernel(\"a\")', '" + call +
                                    ".wait()', {with side: ['kernel(\"b\")']}");
  };
  CHECK(after("barrier(async_op=True)"));
  CHECK(!after("all_reduce(x, async_op=True)"));
}

TEST_CASE("a wait on the default stream orders one blocking stream after another", "[ordering]") {
  const auto across = [](const std::string& wait) {
    return first_work_precedes_last("{with one: ['kernel(\"a\")']}, '" + wait +
                                    "', {with two: ['kernel(\"b\")']}");
  };
  CHECK(across("default.wait_stream(side)"));
  CHECK(across("default.wait_event(side.record_event())"));
  CHECK(!across("side.record_event()"));
}

}  // namespace
}  // namespace streamproof::testing
