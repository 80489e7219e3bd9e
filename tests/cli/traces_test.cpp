#include "tests/helpers/traces.hpp"

#include <nlohmann/json.hpp>

#include "tests/helpers/catch.hpp"

using streamproof::SubprocessResult;
using namespace streamproof::testing;

namespace {

nlohmann::json first_result_of(const SubprocessResult& outcome) {
  return nlohmann::json::parse(outcome.out).at("results").at(0);
}

// An all_reduce, and a kernel that runs beside it or waits for it.
std::string trace_of_step(bool overlapping, int rank = 0, int world_size = 1, int elements = 8) {
  TraceText trace(rank, world_size);
  trace.all_reduce(20, 0, 5, 1000, elements);
  trace.kernel(7, 10, overlapping ? 15 : 1005, 990);
  return trace.json();
}

}  // namespace

TEST_CASE("diagnose names the culprit, its call and the chain", "[traces]") {
  const Scratch folder;
  DumpedJob{{{{"0", "recv 0<-1", 1}}, {{"tp", "all_reduce", 4}}, {}}, {{"tp", {1, 2}}}}.write(
      folder);
  const SubprocessResult text = run_streamproof({"diagnose", "."}, folder.path());
  REQUIRE(text.exit_code == 1);
  REQUIRE(text.out ==
          R"(error[deadlock]: rank 2 never issued all_reduce of 8 f32, collective 4 of group tp
  rank 1 issued it, and cannot finish it
  help: the host stopped, or went another way, before this call: take a stack with py-spy, and read the log of rank 2

how the others are stuck:
  rank 1 waits for rank 2 in all_reduce of 8 f32, collective 4 of group tp
  rank 0 waits for rank 1 in recv of 8 f32 from rank 1 on group 0

note: the dumps hold no stacks: pickles have them with TORCH_INCLUDE_STACK_TRACE=1, and JSON never does
.: culprit: rank 2 (dumps of 3 of 3 ranks)
)");
  const auto result =
      first_result_of(run_streamproof({"diagnose", folder.path(), "--format", "json"}));
  REQUIRE(result.at("verdict") == "unsafe");
  REQUIRE(result.at("culprits") == nlohmann::json{2});
  REQUIRE(result.at("findings").at(0).at("kind") == "deadlock");
  REQUIRE(result.at("findings").at(0).at("ops").at(0).at("collective_seq_id") == 4);
  REQUIRE(result.at("chain").at(1).at("waits_for") == nlohmann::json{1});
}

TEST_CASE("diagnose exits 0 only if every rank is seen to have finished", "[traces]") {
  const Scratch folder;
  REQUIRE(run_streamproof({"diagnose", folder.path()}).exit_code == 2);
  const DumpedCall done{"0", "all_reduce", 1, "completed"};
  DumpedJob{{{done}, {done}}}.write(folder);
  REQUIRE(run_streamproof({"diagnose", folder.path()}).exit_code == 0);
  REQUIRE(run_streamproof({"diagnose", folder.path() / "rank_0.json"}).exit_code == 3);
}

TEST_CASE("check judges a trace's collectives, and never calls it safe", "[traces]") {
  const Scratch folder;
  folder.write("a.json", trace_of_step(true, 0, 2));
  folder.write("b.json", trace_of_step(true, 1, 2));
  const SubprocessResult matched = run_streamproof({"check", folder.path()});
  REQUIRE(matched.exit_code == 3);
  REQUIRE(contains(matched.out, "races were not checked"));
  folder.write("b.json", trace_of_step(true, 1, 2, 9));
  const SubprocessResult mismatched = run_streamproof({"check", folder.path()});
  REQUIRE(mismatched.exit_code == 1);
  REQUIRE(contains(mismatched.out, "collective-mismatch"));
}

TEST_CASE("the words of a dump in a recording or a spec do not make it one", "[traces]") {
  const Scratch folder;
  const std::string rank = folder.write(
      "rank-0.jsonl", R"({"format":"streamproof-recording","version":1,"rank":0,"ranks":1}
["site",0,"train.py",7,7,"","size = pg_config[profiling_name]"]
["end"]
["exit",0]
)");
  REQUIRE(run_streamproof({"check", rank}).exit_code == 0);
  REQUIRE(run_streamproof({"check", folder.path()}).exit_code == 0);
  const std::string spec =
      folder.write("spec.json", R"({"params": {"pg_config": 1}, "program": ["pass"]})");
  REQUIRE(run_streamproof({"check", spec}).exit_code == 0);
}

TEST_CASE("a spec's extension in capitals keeps its folder one of specs", "[traces]") {
  const Scratch folder;
  folder.write("timeline.json", trace_of_step(true));
  folder.write("STEP.YAML", "program: [pass]");
  REQUIRE(run_streamproof({"check", folder.path()}).exit_code == 0);
}

TEST_CASE("a cut-off trace is bad input", "[traces]") {
  const Scratch folder;
  const SubprocessResult outcome =
      run_streamproof({"check", folder.write("cut.json", trace_of_step(true).substr(0, 100))});
  REQUIRE(outcome.exit_code == 2);
  REQUIRE(contains(outcome.err, "cut.json:2:1: error: the trace is cut off here"));
}

TEST_CASE("simulate and gate take traces", "[traces]") {
  const Scratch folder;
  const std::string beside = folder.write("beside.json", trace_of_step(true));
  const std::string after = folder.write("after.json", trace_of_step(false));
  const auto result = first_result_of(
      run_streamproof({"simulate", after, "--scale", "communication=2", "--format", "json"}));
  REQUIRE(result.at("step_us") == 2990);
  REQUIRE(result.at("measured_us") == 1990);
  REQUIRE(run_streamproof({"gate", beside, after}).exit_code == 1);
  REQUIRE(run_streamproof({"gate", after, beside}).exit_code == 3);
}
