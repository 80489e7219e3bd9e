#include <filesystem>

#include <nlohmann/json.hpp>

#include "tests/helpers/catch.hpp"
#include "tests/helpers/program.hpp"

namespace streamproof::testing {
namespace {

constexpr std::string_view kKnownRace = R"(streams: [side]
buffers: {x: 4}
program:
  - kernel("fill", writes=x)
  - with side:
      - kernel("use", reads=x)
)";
constexpr std::string_view kLikeRace = "      - kernel(\"use\", reads=x[0:2])\n";

struct BaselinedFolder : Scratch {
  BaselinedFolder() {
    write("specs/a.yaml", kKnownRace);
    REQUIRE(rewrite("specs") == 0);
    nlohmann::json baseline = nlohmann::json::parse(read("known.json"));
    baseline["findings"][0]["reason"] = "only in tests";
    write("known.json", baseline.dump());
  }

  SubprocessResult check(const std::string& input = "specs",
                         const std::string& format = "text") const {
    return run_streamproof({"check", input, "--baseline", "known.json", "--format", format},
                           path());
  }
  int rewrite(const std::string& input) const {
    return run_streamproof({"check", input, "--write-baseline", "known.json"}, path()).exit_code;
  }
  nlohmann::json entries() const { return nlohmann::json::parse(read("known.json"))["findings"]; }
};

TEST_CASE("a baseline excuses its findings, and never calls them safe", "[baseline]") {
  const BaselinedFolder folder;
  CHECK(contains(folder.check().out, "only in tests"));
  const SubprocessResult outcome = folder.check("specs", "json");
  CHECK(outcome.exit_code == 0);
  const nlohmann::json result = nlohmann::json::parse(outcome.out)["results"][0];
  CHECK(result["verdict"] == "unsafe");
  CHECK(result["findings"][0]["baseline"] == "only in tests");
}

TEST_CASE("a report cannot take the place of a new baseline", "[baseline]") {
  const BaselinedFolder folder;
  const SubprocessResult outcome = run_streamproof(
      {"check", "specs", "--write-baseline", "new.json", "--report", "json=new.json"},
      folder.path());
  CHECK(outcome.exit_code == 2);
}

TEST_CASE("a like race is new, in the same spec or another", "[baseline]") {
  const BaselinedFolder folder;
  folder.write("specs/0.yaml", kKnownRace);
  CHECK(folder.check().exit_code == 1);
  folder.write("specs/a.yaml", std::string(kKnownRace).append(kLikeRace));
  CHECK(folder.check("specs/a.yaml").exit_code == 1);

  CHECK(folder.rewrite("specs/a.yaml") == 0);
  CHECK(folder.entries()[0]["reason"] == "only in tests");
  CHECK(folder.entries()[1]["reason"] == "not reviewed yet");
  CHECK(folder.check("specs/a.yaml").exit_code == 0);
}

TEST_CASE("an entry follows a renamed spec, with its reason", "[baseline]") {
  const BaselinedFolder folder;
  std::filesystem::remove(folder.path() / "specs/a.yaml");
  folder.write("specs/b.yaml", std::string("# moved\n").append(kKnownRace));
  CHECK(folder.check().exit_code == 0);
  CHECK(folder.rewrite("specs") == 0);
  REQUIRE(folder.entries().size() == 1);
  CHECK(folder.entries()[0]["input"] == "specs/b.yaml");
  CHECK(folder.entries()[0]["reason"] == "only in tests");
}

TEST_CASE("a stale entry is reported, and dropped only once its input is checked", "[baseline]") {
  const BaselinedFolder folder;
  folder.write("specs/a.yaml", "program:\n  - kernel(\"k\")\n");
  CHECK(folder.check().exit_code == 0);
  CHECK(contains(folder.check().out, "stale baseline entry"));
  CHECK(folder.rewrite(folder.write("other.yaml", "program:\n  - kernel(\"k\")\n")) == 0);
  CHECK(folder.entries().size() == 1);
  CHECK(folder.rewrite("specs") == 0);
  CHECK(folder.entries().empty());
}

TEST_CASE("a baseline is left alone when it or an input is bad", "[baseline]") {
  const BaselinedFolder folder;
  const std::string before = folder.read("known.json");
  folder.write("specs/a.yaml", "program:\n  - kernel(nope)\n");
  CHECK(folder.rewrite("specs") == 2);
  CHECK(folder.read("known.json") == before);

  folder.write("specs/a.yaml", kKnownRace);
  folder.write("known.json", "my notes");
  CHECK(folder.rewrite("specs") == 2);
  CHECK(folder.read("known.json") == "my notes");
}

TEST_CASE("a baseline does not pass an incomplete check", "[baseline]") {
  const BaselinedFolder folder;
  folder.write("specs/a.yaml", std::string(kKnownRace) +
                                   "  - for i in shuffled(range(9)):\n      - kernel(f\"k{i}\")\n");
  CHECK(run_streamproof({"check", "specs", "--baseline", "known.json", "--budget", "1"},
                        folder.path())
            .exit_code == 3);
}

// Users keep such files in their repositories: never change the fixture to make this pass.
TEST_CASE("a baseline of version 1 still opens and still matches", "[baseline]") {
  const SubprocessResult outcome =
      run_streamproof({"check", "specs/zero/zero2-before-5606.yaml", "--baseline",
                       "tests/fixtures/baseline-v1.json"});
  CHECK(outcome.exit_code == 0);
  CHECK_FALSE(contains(outcome.out, "stale"));
}

}  // namespace
}  // namespace streamproof::testing
