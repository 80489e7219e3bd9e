#include <filesystem>

#include <nlohmann/json.hpp>

#include "checker/check/check.hpp"
#include "checker/machine/witness.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/program.hpp"
#include "tests/helpers/specs.hpp"
#include "traces/counterexample/checksum.hpp"
#include "traces/counterexample/file.hpp"

namespace streamproof::traces {
namespace {

using testing::contains;

constexpr std::string_view kReusedBlock = R"(
ranks: 2
streams: {side: {blocking: false}, legacy: {blocking: true}}
buffers: {out: {size: 2, copies: 2, dtype: bf16}}
program:
  - def reduce_block(x):
      - side.wait_event(default.record_event())
      - with side:
          - all_reduce(x, tag="grad \u00e9", time=3ms)
          - out[1].copy_(x)
  - for name in ["a", "b"]:
      - x = empty(2)
      - kernel(f"fill {name}", writes=x[0:choose([2], same=True)])
      - reduce_block(x)
      - free(x)
  - assert_sum(out[1], ["fill b"])
)";

Counterexample first_counterexample(std::string_view yaml) {
  return make_counterexamples(check(testing::instance_of(yaml)).findings, "in/a b.yaml",
                              {{"n", "2"}})
      .at(0);
}

std::string refusal_of(const std::string& text, const Limits& limits = {}) {
  try {
    parse_counterexample(text, "x.json", limits);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

std::string resealed(nlohmann::json document) {
  document["checksum"] = counterexample_checksum(document.dump());
  return document.dump();
}

TEST_CASE("a counterexample keeps what a spec cannot show", "[counterexample]") {
  // Only a spec has sums, and all of its ranks are whole.
  Counterexample original = first_counterexample(
      std::string(kReusedBlock.substr(0, kReusedBlock.find("assert_sum"))) + "synchronize()");
  Schedule run = *original.finding.run;
  Program program = run.program_of(0);
  program.delays.assign(program.calls.size(), 7);
  program.calls[0].opaque = program.calls.back().incidental = true;
  run.programs[0] = std::make_shared<const Program>(program);
  run.origin = Schedule::Origin::Recording;
  run.caveats = {{"a \"kernel\"\nis unknown", true}};
  run.ranks[1].cut_off = true;
  run.ranks[1].earlier_collectives = {3};
  original.finding.run = std::make_shared<const Schedule>(run);

  const Counterexample read = parse_counterexample(counterexample_text(original), "x.json");
  const Schedule& again = *read.finding.run;
  CHECK(read.input == original.input);
  CHECK(read.settings == original.settings);
  CHECK(read.invert == original.invert);
  CHECK(read.witness == original.witness);
  CHECK(fingerprint(read.finding) == fingerprint(original.finding));
  CHECK(again.origin == run.origin);
  CHECK(again.launch == run.launch);
  CHECK(again.caveats == run.caveats);
  CHECK(again.ranks[1].cut_off);
  CHECK(again.ranks[1].earlier_collectives == run.ranks[1].earlier_collectives);
  const Program& copy = again.program_of(0);
  CHECK(copy.extent() == program.extent());
  CHECK(copy.accesses == program.accesses);
  CHECK(copy.delays == program.delays);
  CHECK(again.text(copy.transfers[0].tag) == run.text(program.transfers[0].tag));
  for (std::size_t i = 0; i < program.calls.size(); ++i) {
    Call call = copy.calls[i];
    CHECK(again.text(call.name) == run.text(program.calls[i].name));
    call.name = program.calls[i].name;
    call.pattern = program.calls[i].pattern;
    call.statement = program.calls[i].statement;
    CHECK(call == program.calls[i]);
  }
}

TEST_CASE("a file of format version 1 still opens, and its witness holds", "[counterexample]") {
  const std::string path = testing::source_path("tests/fixtures/counterexample-v1.json");
  REQUIRE(is_counterexample(path));
  const Counterexample read = read_counterexample(path);
  CHECK(read.finding.kind == FindingKind::WriteAfterRead);
  CHECK(read.witness.size() == 5);
  CHECK_FALSE(flaw_in_witness(read));
  CHECK(check(read.finding.run).verdict == Verdict::Unsafe);
}

TEST_CASE("a file of format version 2 opens with its threads and devices", "[counterexample]") {
  const Counterexample read =
      read_counterexample(testing::source_path("tests/fixtures/counterexample-v2.json"));
  const Program& program = read.finding.run->program_of(0);
  CHECK(read.finding.run->label(program, read.finding.run->call(read.finding.ops[0]).stream) ==
        "default(cuda:1) of thread load");
  CHECK(program.default_stream(1) != kNoStream);
  CHECK_FALSE(flaw_in_witness(read));
  CHECK(check(read.finding.run).verdict == Verdict::Unsafe);
}

TEST_CASE("layout does not matter to a counterexample, and content does", "[counterexample]") {
  const std::string text = counterexample_text(first_counterexample(kReusedBlock));
  const nlohmann::json document = nlohmann::json::parse(text);
  CHECK(refusal_of("\xEF\xBB\xBF" + document.dump(4) + "\r\n") == "accepted");

  nlohmann::json edited = document;
  edited["schedule"]["programs"][0]["buffers"][0]["bytes"] = 64;
  CHECK(contains(refusal_of(edited.dump()), "checksum does not match"));
  edited = document;
  edited["note"] = "mine";
  CHECK(contains(refusal_of(edited.dump()), "checksum does not match"));
  edited["version"] = 3;
  CHECK(contains(refusal_of(edited.dump()), "format version 3"));
  CHECK(contains(refusal_of(R"({"version": 1, "results": []})"), "not a counterexample"));
  for (std::size_t size = 50; size + 2 < text.size(); size += 97) {
    CHECK(contains(refusal_of(text.substr(0, size)), "cut off"));
  }
  Limits limits;
  limits.operations.value = 5;
  CHECK(contains(refusal_of(text, limits), "limit of 5 operations"));
}

TEST_CASE("no wrong number with a right checksum gets past the reader", "[counterexample]") {
  const nlohmann::json document =
      nlohmann::json::parse(counterexample_text(first_counterexample(kReusedBlock)));
  const nlohmann::json leaves = document.flatten();
  int refused = 0;
  int accepted = 0;
  for (const auto& leaf : leaves.items()) {
    if (!leaf.value().is_number()) continue;
    for (const std::int64_t wrong : {leaf.value().get<std::int64_t>() + 1, std::int64_t{60'000}}) {
      nlohmann::json edited = document;
      edited[nlohmann::json::json_pointer(leaf.key())] = wrong;
      try {
        const Counterexample read = parse_counterexample(resealed(edited), "x.json");
        flaw_in_witness(read);  // what is accepted must be safe to use
        check(read.finding.run);
        ++accepted;
      } catch (const InputError&) {
        ++refused;
      }
    }
  }
  CHECK(refused > 100);
  CHECK(accepted > 50);  // lines, durations and the like
}

TEST_CASE("a witness that cannot be run, or shows nothing, has a flaw", "[counterexample]") {
  const Counterexample good = first_counterexample(kReusedBlock);
  CHECK_FALSE(flaw_in_witness(good));
  Counterexample bad = good;
  bad.witness.erase(bad.witness.begin());
  CHECK(flaw_in_witness(bad) == "step 1 cannot be taken");
  bad.witness = {good.witness.front()};
  CHECK(flaw_in_witness(bad) == "its steps do not lead to the use-after-free");
}

TEST_CASE("counterexamples get safe names that do not collide", "[counterexample]") {
  const testing::Scratch scratch;
  const Counterexample one = first_counterexample(kReusedBlock);
  Counterexample swept = one;
  swept.settings[0].value = "3";
  const std::string folder = (scratch.path() / "new" / "folder").string();
  const std::vector<std::string> paths = write_counterexamples({one, one, swept}, folder);
  REQUIRE(paths.size() == 3);
  CHECK(paths[0].starts_with(folder + "/a-b-use-after-free-"));
  CHECK(paths[1].ends_with("-2.json"));
  CHECK(read_counterexample(paths[2]).settings == swept.settings);
  CHECK(write_counterexamples({one}, folder)[0] == paths[0]);
  CHECK(std::distance(std::filesystem::directory_iterator(folder), {}) == 3);
  CHECK_THROWS_AS(write_counterexamples({one}, paths[0]), InputError);
}

}  // namespace
}  // namespace streamproof::traces
