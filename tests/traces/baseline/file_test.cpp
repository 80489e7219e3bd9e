#include "traces/baseline/file.hpp"

#include "tests/helpers/catch.hpp"

namespace streamproof::traces {
namespace {

std::string baseline_refusal(const std::string& text) {
  try {
    parse_baseline(text, "known.json");
  } catch (const InputError& error) {
    return std::to_string(error.where().line) + ":" + std::to_string(error.where().column) + ": " +
           error.what();
  }
  return "accepted";
}

std::string with_second_entry(const std::string& members) {
  return R"({"format": "streamproof-baseline", "version": 1, "findings": [
{"fingerprint": "0123456789abcdef", "reason": "first"},
{)" + members +
         "}]}";
}

TEST_CASE("a baseline reads back as it was written", "[baseline]") {
  const SiteUse use{{{{0xabc, 1, 2}, {1, 0, 1}, {2, 0, 1}, {~0U, 7, 9}}}, {{{0, 2}, {5, 6}}, 8}};
  const Baseline baseline{{"0123456789abcdef", 2, "a \"b\".yaml", "é\nwhy", "deadlock", "text"},
                          {"0123456789abcdef",
                           1,
                           "a.yaml",
                           "why",
                           "read-after-write",
                           "text",
                           BaselineSettings{{"n", "2"}},
                           {{{use, use}, {{{0, 2}}, 2}, {}}}}};
  CHECK(parse_baseline(baseline_json(baseline), "known.json") == baseline);
  CHECK(parse_baseline("\xEF\xBB\xBF" + baseline_json(baseline) + "\r\n", "known.json") ==
        baseline);
  CHECK(parse_baseline(baseline_json({}), "known.json").empty());
}

TEST_CASE("a mistake in a baseline is located", "[baseline]") {
  const std::string print = R"("fingerprint": "0123456789abcdef")";
  const auto refusal = [&](const std::string& members) {
    return baseline_refusal(with_second_entry(print + members));
  };
  CHECK(refusal("") == "3:1: `reason` must say why this finding is accepted");
  CHECK(refusal(R"(, "reason": " ")") == "3:37: `reason` must say why this finding is accepted");
  CHECK(refusal(R"(, "reson": "x")") == "3:37: unknown key `reson`");
  CHECK(refusal(R"(, "count": -1, "reason": "x")") ==
        "3:37: `count` must be a whole number above zero");
  CHECK(refusal(R"(, "reason": "x", "reason": "y")") == "3:59: `reason` is repeated");
  CHECK(refusal(R"(, "reason": [[]])") == "3:37: `reason` must be a string");
  CHECK(baseline_refusal(std::string(99, '[')) == "1:18: a baseline is not nested so deep");
  CHECK(refusal(R"(, "set": {"n": 2}, "reason": "x")") ==
        "3:37: `set` must give each name a value in quotes");
  for (const std::string text : {"", "2,0:3 0", "2 0 | 0.0/1", "2 0 | x"}) {
    CHECK(refusal(R"(, "occurrences": [")" + text + R"("], "reason": "x")") ==
          "3:37: `occurrences` must be as --write-baseline wrote them");
  }
  CHECK(refusal(",") == "3:36: this baseline is not valid JSON");
  CHECK(baseline_refusal("") == "1:1: this baseline is not valid JSON");
  CHECK(baseline_refusal("7") == "1:1: this is not a baseline");
  CHECK(baseline_refusal(R"({"format": "streamproof-baseline", "version": 3, "x": [[[[]]]]})") ==
        "1:36: this program reads only versions 1 to 2 of the baseline format");
}

}  // namespace
}  // namespace streamproof::traces
