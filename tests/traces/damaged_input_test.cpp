// Inputs that parse, and would lead the checker or a report astray.
#include <nlohmann/json.hpp>

#include "checker/diagnose/diagnose.hpp"
#include "checker/machine/witness.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/specs.hpp"
#include "tests/helpers/traces.hpp"
#include "traces/counterexample/checksum.hpp"
#include "traces/counterexample/file.hpp"
#include "traces/flight_recorder/dumps.hpp"
#include "traces/profiler/profile.hpp"

namespace streamproof::testing {
namespace {

template <class Read>
std::string complaint_of(Read read) {
  try {
    read();
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

// What the reader says of a spec's counterexample after a JSON patch, with its checksum put right.
std::string complaint_after(std::string_view yaml, std::string_view patch) {
  const Finding finding = check(instance_of(yaml)).findings.at(0);
  const std::string text = traces::counterexample_text(make_counterexample(finding, "in", {}));
  traces::parse_counterexample(text, "unchanged.json");
  nlohmann::json document = nlohmann::json::parse(text).patch(nlohmann::json::parse(patch));
  document["checksum"] = traces::counterexample_checksum(document.dump());
  return complaint_of([&] { traces::parse_counterexample(document.dump(), "changed.json"); });
}

std::string removing(const std::string& path) {
  return R"([{"op": "remove", "path": ")" + path + R"("}])";
}

std::string setting(const std::string& path, const std::string& value) {
  return R"([{"op": "add", "path": ")" + path + R"(", "value": )" + value + "}]";
}

TEST_CASE("a stored hang names all that its report shows", "[damaged]") {
  constexpr std::string_view kMismatch =
      "{ranks: 2, buffers: {x: 4}, program: ['all_reduce(x[0:rank + 1])']}";
  CHECK(contains(complaint_after(kMismatch, removing("/finding/ops/1")), "the two calls"));
  CHECK(contains(complaint_after(kMismatch, removing("/finding/ops/1/transfer")), "no transfer"));
  constexpr std::string_view kCycle =
      "{ranks: 2, buffers: {x: 4}, program: ['recv(x, 1 - rank)', 'send(x, 1 - rank)']}";
  CHECK(contains(complaint_after(kCycle, setting("/finding/hang/issued", R"([{"ranks": [0]}])")),
                 "on no communicator"));
}

TEST_CASE("a stored schedule moves whole elements, and as many as it says", "[damaged]") {
  const auto complaint = [](const std::string& path, const std::string& value) {
    return complaint_after(
        "{ranks: 2, buffers: {x: 4, y: 4}, program: ['y.copy_(x)', 'all_reduce(y)', "
        "'synchronize()', 'assert_sum(y, [\"a\"])']}",
        setting("/schedule/" + path, value));
  };
  CHECK(contains(complaint("programs/0/accesses/0/end", "15"), "splits an element"));
  CHECK(contains(complaint("programs/0/accesses/0/end", "12"), "do not fit its kind"));
  CHECK(contains(complaint("programs/0/buffers/0/bytes", "4611686018427387904"), "impossible"));
  CHECK(contains(complaint("programs/0/transfers/0/count", "0"), "kind and count"));
  CHECK(contains(complaint("programs/0/transfers/0/kind", R"("all_gather")"), "kind and count"));
  CHECK(contains(complaint("programs/0/calls/1/incidental", "true"), "no wait of the host"));
  CHECK(contains(complaint("ranks/1/cut_off", "true"), "rank 1 is not whole"));
  CHECK(contains(complaint("ranks/1/absent", "true"), "is absent, and has calls"));
}

TEST_CASE("a stored rank's groups are different communicators", "[damaged]") {
  constexpr std::string_view kTwoGroups =
      "{ranks: 2, groups: {twin: 0}, program: ['barrier()', 'barrier(twin)', 'assert False']}";
  CHECK(contains(complaint_after(kTwoGroups, setting("/schedule/ranks/0/communicators", "[0, 0]")),
                 "one communicator as two groups"));
}

TEST_CASE("a stored use after free is of allocated blocks", "[damaged]") {
  constexpr std::string_view kReuse = R"yaml(
streams: [side]
buffers: {kept: 4}
program:
  - x = empty(4)
  - with side: ['kernel("a", writes=x)']
  - free(x)
  - kernel("b", writes=empty(4))
)yaml";
  CHECK(contains(complaint_after(kReuse, setting("/finding/reused_by", "0")), "unknown block"));
  CHECK(contains(complaint_after(kReuse, setting("/finding/range/buffer", "0")), "not allocated"));
}

TEST_CASE("a rank's calls are on the group that its own dump states", "[damaged]") {
  const Scratch folder;
  DumpedJob job{{{{"1", "all_reduce", 1}}, {{"1", "send 1->0", 1}}, {}}, {{"1", {0, 1, 2}}}};
  job.write(folder);
  job.groups = {{"1", {0, 1}}};
  folder.write("rank_1.json", job.json(1));
  const HungJob read = traces::read_dumps({folder.path()});
  const GroupId group = read.schedule->program_of(0).transfers.at(0).group;
  REQUIRE(read.schedule->communicator_of(0, group).members == std::vector<RankId>{0, 1, 2});
  CHECK(sequence_number(read, {0, 0, 0}) == 1);
}

TEST_CASE("the members of a dump's groups count against the memory limit", "[damaged]") {
  const Scratch folder;
  Limits limits;
  limits.memory_bytes.value = 50'000;
  const auto complaint = [&](const std::string& dump) {
    const std::string path = folder.write("rank_0", dump);
    return complaint_of([&] { traces::read_dumps({path}, limits); });
  };
  // Each backend makes another group of everyone.
  const auto with_backends = [](int count) {
    std::string dump = R"({"version": "2.10", "pg_config": {"": {"ranks": [99]}}, "entries": [)";
    for (int b = 0; b < count; ++b) {
      dump += R"({"seq_id": 1, "profiling_name": ")" + std::to_string(b) + R"(:barrier"},)";
    }
    return dump.substr(0, dump.size() - 1) + "]}";
  };
  CHECK(complaint(with_backends(2)) == "accepted");
  CHECK(contains(complaint(with_backends(20)), "limit of 50000 bytes"));

  // {"pg_config": {"g": first, "g": first, ...}}, where `first` lists a thousand ranks.
  std::string pickle = "\x80\x04}\x8c\x09pg_config}(\x8c\x01g}\x94\x8c\x05ranks](";
  for (int rank = 0; rank < 1000; ++rank) pickle += "K\x01";
  pickle += "es";
  for (int group = 0; group < 20; ++group) pickle += std::string("\x8c\x01gh") + '\0';
  CHECK(contains(complaint(pickle + "us."), "limit of 50000 bytes"));
}

TEST_CASE("a trace's times must be near enough to subtract", "[damaged]") {
  constexpr long kCentury = 3'100'000'000'000'000;
  constexpr long kNow = 1'700'000'000'000'000;  // what TraceText adds
  const Scratch folder;
  const auto complaint = [&] { return complaint_of([&] { traces::read_profile(folder.path()); }); };
  TraceText early;
  early.kernel(7, -kNow - kCentury, -kNow - kCentury, 5);
  folder.write("0.json", early.json());
  CHECK(contains(complaint(), "before 1969"));

  // Rank 0 meets one rank a century before its clock, and another a century after.
  const std::array<std::array<long, 2>, 3> starts{{{0, kCentury}, {kCentury, -1}, {-1, 0}}};
  for (int rank = 0; rank < 3; ++rank) {
    TraceText trace(rank, 3);
    for (int group = 0; group < 2; ++group) {
      const long start = starts.at(rank).at(group);
      if (start < 0) continue;
      trace.kernel(20 + group, start - kNow, start - kNow, 5, "ncclDevKernel_AllReduce",
                   R"("Collective name": "allreduce", "Process Group Ranks": "[0, 1, 2]", )"
                   R"("Process Group Name": "g)" +
                       std::to_string(group) + "\", ");
    }
    folder.write(std::to_string(rank) + ".json", trace.json());
  }
  CHECK(contains(complaint(), "a hundred years"));
}

}  // namespace
}  // namespace streamproof::testing
