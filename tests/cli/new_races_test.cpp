// Edits that bring a new race beside a known one, or check less. The gate and a baseline of the old
// revision have to agree on each.
#include <filesystem>

#include <nlohmann/json.hpp>

#include "support/files.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/program.hpp"

namespace streamproof::testing {
namespace {

std::string gate_case(const std::string& name) {
  return read_file(source_path("tests/fixtures/gate/" + name + ".yaml"), Limits().file_bytes);
}

std::string with(std::string text, const std::string& from, const std::string& to) {
  REQUIRE(contains(text, from));
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

SubprocessResult gate_texts(const std::string& before, const std::string& after,
                            const std::string& format = "text") {
  const Scratch scratch;
  return run_streamproof({"gate", scratch.write("old.yaml", before),
                          scratch.write("new.yaml", after), "--max-slowdown", "1000%", "--format",
                          format});
}

int exit_of_both(const std::string& before, const std::string& after) {
  const Scratch scratch;
  const auto check = [&](const std::string& text, const std::string& flag) {
    return run_streamproof({"check", scratch.write("a.yaml", text), flag, "known.json"},
                           scratch.path())
        .exit_code;
  };
  REQUIRE(check(before, "--write-baseline") == 0);
  REQUIRE(check(before, "--baseline") == 0);
  const int code = gate_texts(before, after).exit_code;
  CHECK(check(after, "--baseline") == code);
  return code;
}

TEST_CASE("a known race hides no other in the same helper", "[gate][baseline]") {
  const std::string old = gate_case("helper-old");
  const std::string both = gate_case("helper-new");
  CHECK(exit_of_both(old, both) == 1);
  CHECK(exit_of_both(both, old) == 0);
  CHECK(exit_of_both(old, with(both, "metrics, False", "metrics, True")) == 1);
  const nlohmann::json findings =
      nlohmann::json::parse(gate_texts(old, both, "json").out)["results"][0]["findings"];
  CHECK((findings[0]["status"] == "new" && findings[0]["buffer"] == "grads"));
  CHECK((findings[1]["status"] == "unchanged" && findings[1]["buffer"] == "metrics"));

  const std::string text = run_streamproof({"check", "tests/fixtures/gate/helper-new.yaml"}).out;
  CHECK(contains(text, "grads (called at line 16)"));
  CHECK(contains(text, "1 problem"));
}

TEST_CASE("a race that is fixed excuses no like one", "[gate][baseline]") {
  const std::string old = gate_case("swap-old");
  const std::string swapped = gate_case("swap-new");
  CHECK(exit_of_both(old, swapped) == 1);
  CHECK(exit_of_both(swapped, old) == 1);
  CHECK(exit_of_both(old, with(with(swapped, "flat[8:16])\n  - src", "flat)\n  - src"), "8:16",
                               "0:4")) == 1);
  CHECK(exit_of_both(old, with(old, "0:4", "8:12")) == 1);
  CHECK(exit_of_both(old, with(with(old, "0:4", "0:8"), "16", "32")) == 0);
  CHECK(exit_of_both(old, with(with(old, "flat", "bucket"), "producer", "fill")) == 0);
  CHECK(exit_of_both(old, old + "  - src[4:8].copy_(flat[4:8])\n") == 0);
}

TEST_CASE("a known race may not spread to other turns, ranks or buffers", "[gate][baseline]") {
  const std::string old = R"(ranks: 2
streams: [side]
buffers: {x: {size: 4, copies: 8}, y: 4}
program:
  - for i in range(4):
      - kernel("fill", writes=[x[i], y])
      - if i > 0 or rank > 0:
          - side.wait_stream(default)
      - with side:
          - kernel("use", reads=[x[i]])
      - default.wait_stream(side)
)";
  CHECK(exit_of_both(old, with(old, "i > 0", "i > 1")) == 1);
  CHECK(exit_of_both(old, with(old, "i > 0", "i != 2")) == 1);
  CHECK(exit_of_both(old, with(old, " or rank > 0", "")) == 1);
  CHECK(exit_of_both(old, with(old, "[x[i]]", "[x[i], y]")) == 1);
  CHECK(exit_of_both(old, with(old, "range(4)", "range(8)")) == 0);
  const std::string always = with(old, "i > 0 or rank > 0", "False");
  CHECK(exit_of_both(always, with(with(always, "range(4)", "range(8)"), "ranks: 2", "ranks: 4")) ==
        0);
  CHECK(exit_of_both(old, with(always, "range(4)", "range(8)")) == 1);
}

TEST_CASE("a known race hides none with an older call of its statement", "[gate][baseline]") {
  const std::string old = R"(streams: [side]
buffers: {x: 4}
program:
  - for i in range(4):
      - with side:
          - kernel("fill", writes=x[i:i+1])
      - if i < 3:
          - default.wait_stream(side)
  - kernel("use", reads=x)
)";
  CHECK(exit_of_both(old, with(old, "i < 3", "i < 2")) == 1);
  CHECK(exit_of_both(with(old, "i < 3", "i < 2"), old) == 0);
}

TEST_CASE("a new spec is also judged at the values of the old", "[gate]") {
  const std::string safe =
      read_file(source_path("specs/zero/zero2-5606.yaml"), Limits().file_bytes);
  const std::string smaller = gate_case("smaller-new");
  const SubprocessResult lowered = gate_texts(safe, smaller);
  CHECK(lowered.exit_code == 1);
  CHECK(contains(lowered.out, "buckets was 8 and is now 2"));
  CHECK(gate_texts(safe, with(safe, "buckets: 8", "buckets: 7")).exit_code == 0);
  CHECK(gate_texts("sweep: {buckets: [2, 4]}\n" + safe, "sweep: {buckets: [2]}\n" + smaller)
            .exit_code == 1);
  CHECK(gate_texts(safe, with(smaller, "buckets", "n")).exit_code == 1);
  CHECK(gate_texts(safe, with(safe, "buckets", "n")).exit_code == 0);
  CHECK(contains(gate_texts(safe, with(with(smaller, "buckets: 2, ", ""), "buckets", "2")).out,
                 "the param buckets is gone"));
  CHECK(gate_texts(safe, with(with(safe, "buckets: 8", "buckets: 7"), "buckets * size", "7 * size"))
            .exit_code == 3);

  const std::string ranks =
      "ranks: 4\nbuffers: {x: 4}\nprogram:\n  - if rank < 4:\n      - all_reduce(x)\n";
  CHECK(gate_texts(ranks, with(with(ranks, "ranks: 4", "ranks: 2"), "< 4", "< 2")).exit_code == 1);
  CHECK(gate_texts(ranks, with(with(ranks, "ranks: 4", "ranks: 8"), "< 4", "< 8") +
                              "  - assert ranks == 8\n")
            .exit_code == 0);
}

TEST_CASE("an entry excuses only its own settings and input", "[baseline]") {
  CHECK(exit_of_both(gate_case("sweep-old"), gate_case("sweep-new")) == 1);
  const Scratch scratch;
  const auto check = [&](const std::string& input, const std::string& flag) {
    return run_streamproof({"check", input, flag, "known.json"}, scratch.path()).exit_code;
  };
  for (const char* name : {"a.yaml", "b.yaml"}) scratch.write(name, gate_case("swap-old"));
  REQUIRE(check("a.yaml", "--write-baseline") == 0);
  CHECK(check("b.yaml", "--baseline") == 1);
  std::filesystem::remove(scratch.path() / "a.yaml");
  CHECK(check("b.yaml", "--baseline") == 0);
}

TEST_CASE("baselines that are written at once lose no entry", "[baseline]") {
  const Scratch scratch;
  for (const char* name : {"a", "b", "c", "d", "e", "f", "g", "h"})
    scratch.write(name + std::string(".yaml"), gate_case("swap-old"));
  run_command({"sh", "-c",
               R"(for f in *.yaml; do "$0" check "$f" --write-baseline known.json & done; wait)",
               program_path()},
              scratch.path());
  CHECK(nlohmann::json::parse(scratch.read("known.json"))["findings"].size() == 8);
}

// Users keep such files in their repositories: never change a fixture to make this pass.
TEST_CASE("stored baselines go on excusing what they were written for", "[baseline]") {
  const auto check = [](const std::string& input, const std::string& baseline) {
    const SubprocessResult outcome =
        run_streamproof({"check", input, "gate/sweep-new.yaml", "--baseline", baseline},
                        source_path("tests/fixtures"));
    CHECK_FALSE(contains(outcome.out, "stale"));
    return outcome.exit_code;
  };
  CHECK(check("gate/helper-new.yaml", "baseline-v1-folded.json") == 0);
  CHECK(check("gate/helper-new.yaml", "baseline-v2.json") == 0);
}

}  // namespace
}  // namespace streamproof::testing
