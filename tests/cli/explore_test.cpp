#include <filesystem>

#include <nlohmann/json.hpp>

#include "tests/helpers/catch.hpp"
#include "tests/helpers/program.hpp"

namespace streamproof::testing {
namespace {

const std::string kRacyZero2 = "specs/zero/zero2-before-5606.yaml";

nlohmann::json first_explored(const SubprocessResult& outcome) {
  return nlohmann::json::parse(outcome.out)["results"][0];
}

TEST_CASE("explore reports counts, outcomes and the exit code", "[explore]") {
  const SubprocessResult text =
      run_streamproof({"explore", kRacyZero2, "--set", "ranks=1", "--set", "buckets=4"});
  CHECK(text.exit_code == 1);
  CHECK(contains(text.out, "shard[0:1024] holds backward2 from rank 0 in place of backward0"));
  CHECK(contains(text.out, "unsafe: 55 interleavings in 9 classes, 8 corrupt"));
  CHECK(text.err.empty());

  const std::string safe = "specs/zero/zero2-5606.yaml";
  const SubprocessResult proved =
      run_streamproof({"explore", safe, "--set", "ranks=1", "--format", "json"});
  CHECK(proved.exit_code == 0);
  CHECK(first_explored(proved)["interleavings"] == "2187");
  CHECK(first_explored(proved)["classes"] == "1");

  const SubprocessResult cut = run_streamproof(
      {"explore", safe, "--no-reduction", "--max-classes", "5", "--format", "json"});
  CHECK(cut.exit_code == 3);
  CHECK(first_explored(cut)["verdict"] == "incomplete");
  CHECK(first_explored(cut)["classes"].is_null());

  for (const char* flag : {"--timeout=soon", "--timeout=-1", "--timeout=nan", "--max-classes=0"}) {
    CHECK(run_streamproof({"explore", safe, flag}).exit_code == 2);
  }
}

// The first input has been reported once its line is out, so by then the handler is in place.
TEST_CASE("Ctrl-C stops explore, which says what it has found", "[explore]") {
  const Scratch scratch;
  const std::string script = R"(
    set -m
    "$0" explore "$1" "$2" --set buckets=40 --timeout 60 > "$3" &
    until [ -s "$3" ]; do sleep 0.02; done
    sleep 0.3
    kill -INT $!
    wait $!)";
  const SubprocessResult outcome =
      run_command({"bash", "-c", script, program_path(), "specs/zero/zero2-7371.yaml", kRacyZero2,
                   (scratch.path() / "out").string()});
  CHECK((outcome.exit_code == 1 || outcome.exit_code == 3));
  CHECK(contains(scratch.read("out"), "the search was interrupted"));
}

TEST_CASE("a counterexample is shown and checked without its spec", "[explore]") {
  const Scratch scratch;
  scratch.write("race.yaml", R"(streams: [side]
buffers: {x: 4}
program:
  - kernel("fill", writes=x)
  - side.wait_stream(default)
  - with side:
      - all_reduce(x)
  - kernel("refill", writes=x)
)");
  const std::string folder = scratch.path().string();
  CHECK(run_streamproof({"explore", "race.yaml", "--counterexamples", "found"}, folder).exit_code ==
        1);
  std::filesystem::remove(scratch.path() / "race.yaml");
  const std::filesystem::path file = *std::filesystem::directory_iterator(scratch.path() / "found");

  const SubprocessResult shown = run_streamproof({"show", file.string()});
  CHECK(shown.exit_code == 0);
  CHECK(shown.out.substr(shown.out.find("witness for")) ==
        R"(witness for race.yaml, re-executed in 4 steps:
  step | default         | side
     1 | fill (line 4)   |
     2 | refill (line 8) |                             <- issued later, runs first
     3 |                 | all_reduce starts (line 7)  <- issued earlier
     4 |                 | all_reduce ends (line 7)
)");
  CHECK(run_streamproof({"check", file.string()}).exit_code == 1);

  const std::string text = scratch.read("found/" + file.filename().string());
  const std::string cut = scratch.write("cut.json", text.substr(0, text.size() / 2));
  for (const char* command : {"show", "check", "explore"}) {
    const SubprocessResult refused = run_streamproof({command, cut});
    CHECK(refused.exit_code == 2);
    CHECK(contains(refused.err, "cut off"));
  }
}

}  // namespace
}  // namespace streamproof::testing
