#include <nlohmann/json.hpp>

#include "tests/helpers/catch.hpp"
#include "tests/helpers/program.hpp"

namespace streamproof::testing {
namespace {

constexpr const char* kRacySpec = "specs/zero/zero2-before-5606.yaml";
constexpr const char* kSafeSpec = "specs/zero/zero2-5606.yaml";

TEST_CASE("the catalogue holds to its expectations", "[check]") {
  const SubprocessResult outcome = run_streamproof({"test", "specs"});
  INFO(outcome.out << outcome.err);
  CHECK(outcome.exit_code == 0);
  CHECK(contains(outcome.out, " passed, 0 failed\n"));
}

TEST_CASE("check writes the fields that scripts rely on", "[check]") {
  const SubprocessResult outcome =
      run_streamproof({"check", "--format", "json", kRacySpec, kSafeSpec});
  CHECK(outcome.exit_code == 1);
  const auto document = nlohmann::json::parse(outcome.out);
  CHECK(document["version"] == 1);
  REQUIRE(document["results"].size() == 2);
  CHECK(document["results"][1]["verdict"] == "safe");
  const auto& result = document["results"][0];
  CHECK(result["input"] == kRacySpec);
  CHECK(result["verdict"] == "unsafe");
  const auto& finding = result["findings"][0];
  CHECK(finding["kind"] == "write-after-read");
  CHECK(finding["severity"] == "error");
  CHECK(finding["rank"] == 0);
  CHECK(finding["count"] == 6);
  CHECK(finding["fingerprint"] == "6fb2b0b07a3f715c");  // baselines store it
  CHECK(finding["buffer"] == "ipg[0]");
  CHECK(finding["ops"][0]["name"] == "all_reduce");
  CHECK(finding["ops"][0]["stream"] == "reduction");
  CHECK(finding["ops"][1]["file"] == kRacySpec);
  CHECK(finding["ops"][0]["line"] == 24);
  CHECK(finding["ops"][1]["line"] == 19);
}

TEST_CASE("exit codes tell findings, warnings and no answer apart", "[check]") {
  CHECK(run_streamproof({"check", "--set", "buckets=2", kRacySpec}).exit_code == 0);
  CHECK(run_streamproof({"check", "specs/zero/zero2-7371.yaml"}).exit_code == 0);
  CHECK(run_streamproof({"check", "specs/zero/zero2-7371.yaml", "--strict"}).exit_code == 1);
  const SubprocessResult stopped =
      run_streamproof({"check", "specs/zero/zero3-prefetch.yaml", "--set", "fixed=true", "--set",
                       "poll=true", "--budget", "1e3"});
  CHECK(stopped.exit_code == 3);
  CHECK(contains(stopped.out, "incomplete"));
}

TEST_CASE("a sweep gives a result for each combination, and --set pins one", "[check]") {
  const Scratch scratch;
  const std::string spec = scratch.write("s.yaml",
                                         "params: {n: [1]}\nsweep: {ranks: [1, 2], n: [[1], "
                                         "[2]]}\nprogram:\n  - assert n[0] != ranks\n");
  const auto results = [&](std::vector<std::string> more) {
    more.insert(more.begin(), {"check", spec, "--format", "json"});
    return nlohmann::json::parse(run_streamproof(more).out)["results"];
  };
  CHECK(results({}).size() == 4);
  const auto pinned = results({"--set", "n=[2, 3]"});
  REQUIRE(pinned.size() == 2);
  CHECK(pinned[0]["verdict"] == "safe");
  CHECK(pinned[1]["verdict"] == "unsafe");
}

TEST_CASE("test fails on a wrong expectation, and refuses a spec without one", "[check]") {
  const Scratch scratch;
  const SubprocessResult wrong =
      run_streamproof({"test", scratch.write("a.yaml", "expect: deadlock\nprogram:\n  - pass\n")});
  CHECK(wrong.exit_code == 1);
  CHECK(contains(wrong.out, "line 1 expects deadlock, but the check found nothing"));
  CHECK(run_streamproof({"test", scratch.write("b.yaml", "program:\n  - pass\n")}).exit_code == 2);
}

TEST_CASE("mistakes on the command line exit 2 and say what to do", "[check]") {
  const Scratch scratch;
  const auto refusal = [](const std::vector<std::string>& arguments) {
    const SubprocessResult outcome = run_streamproof(arguments);
    CHECK(outcome.exit_code == 2);
    CHECK(outcome.out.empty());
    return outcome.err;
  };
  CHECK(contains(refusal({"chekc", kSafeSpec}), "did you mean `check`?"));
  CHECK(contains(refusal({"check", kSafeSpec, "--strikt"}), "did you mean `--strict`?"));
  CHECK(contains(refusal({"check", kSafeSpec, "--set", "bukets=2"}), "did you mean `buckets`?"));
  CHECK(contains(refusal({"check", "specs/zero", "--set", "bukets=2"}), "did you mean `buckets`?"));
  CHECK(contains(refusal({"check", kSafeSpec, "--set", "buckets"}), "NAME=VALUE"));
  CHECK(contains(refusal({"check", kSafeSpec, "--set", "ranks=1e9"}), "--max-ranks"));
  CHECK(contains(refusal({"check", kSafeSpec, "--max-steps", "-1"}), "whole number"));
  CHECK(contains(refusal({"check", scratch.path()}), "holds no specs"));
  CHECK(contains(refusal({"check", "missing.yaml"}), "missing.yaml: error:"));
}

TEST_CASE("a report that cannot be written is no success", "[check]") {
  const SubprocessResult outcome =
      run_command({"sh", "-c", R"("$0" check "$1" > /dev/full)", program_path(), kSafeSpec});
  CHECK(outcome.exit_code == 2);
  CHECK(contains(outcome.err, "cannot write to standard output"));
}

TEST_CASE("colour goes to a terminal only, and not with NO_COLOR", "[check]") {
  const auto on_terminal = [](const std::string& no_colour) {
    return run_command({"env", "TERM=xterm", "NO_COLOR=" + no_colour, "PROGRAM=" + program_path(),
                        "script", "-qc", std::string("\"$PROGRAM\" check ") + kSafeSpec,
                        "/dev/null"})
        .out;
  };
  CHECK(contains(on_terminal(""), "\x1b[1;32msafe"));
  CHECK(contains(on_terminal("1"), ": safe: "));
  CHECK(contains(run_streamproof({"check", kSafeSpec}).out, ": safe: "));
}

}  // namespace
}  // namespace streamproof::testing
