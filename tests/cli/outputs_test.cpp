#include "tests/helpers/catch.hpp"
#include "tests/helpers/program.hpp"

namespace streamproof::testing {
namespace {

TEST_CASE("--report writes what --format prints, for every command that reports", "[outputs]") {
  const std::string racy = "specs/zero/zero2-before-5606.yaml";
  const std::vector<std::vector<std::string>> commands{
      {"audit", racy},
      {"check", racy},
      {"diagnose", "tests/snapshots/inputs/dumps"},
      {"explore", racy, "--max-classes", "5"},
      {"fix", racy},
      {"gate", racy, racy},
      {"replay", racy, "--backend", "cpu", "--no-launcher"},
      {"show", "tests/fixtures/counterexample-v1.json"},
      {"simulate", racy},
      {"test", racy}};
  for (std::vector<std::string> command : commands) {
    INFO(command[0]);
    const Scratch scratch;
    std::vector<std::string> as_json = command;
    as_json.emplace_back("--format=json");
    const SubprocessResult printed = run_streamproof(as_json);
    for (const std::string format : {"json", "text"}) {
      command.push_back("--report=" + format + "=" + (scratch.path() / format).string());
    }
    const SubprocessResult text = run_streamproof(command);
    CHECK(text.exit_code == printed.exit_code);
    CHECK(printed.out.starts_with("{\n  \"version\": 1,"));
    CHECK(scratch.read("json") == printed.out);
    CHECK(scratch.read("text") == text.out);
  }
}

TEST_CASE("a command that is refused writes no report of its own", "[outputs]") {
  const Scratch scratch;
  const std::string racy = source_path("specs/zero/zero2-before-5606.yaml");
  for (const char* command : {"replay", "simulate", "fix"}) {
    const SubprocessResult result = run_streamproof(
        {command, "missing.yaml", "--format=json", "--report=json=out"}, scratch.path());
    CHECK(result.exit_code == 2);
    CHECK(result.out.empty());
  }
  const SubprocessResult clash =
      run_streamproof({"fix", racy, "-o", "out", "--report=json=./out"}, scratch.path());
  CHECK(clash.exit_code == 2);
  CHECK(contains(clash.err, "two reports would go to `out`"));
  CHECK(std::filesystem::is_empty(scratch.path()));
}

}  // namespace
}  // namespace streamproof::testing
