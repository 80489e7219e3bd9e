#include <fmt/core.h>

#include "checker/check/check.hpp"
#include "model/schedule/python_source.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/program.hpp"
#include "traces/recording/recording.hpp"

namespace streamproof::traces {
namespace {

// Each text is one rank's calls, with a stack 0 and a group 0 of all ranks.
std::shared_ptr<const Schedule> read_version_2(const std::vector<std::string>& calls,
                                               std::string_view last_run = "a", int last_exit = 0) {
  const testing::Scratch folder;
  for (std::size_t rank = 0; rank < calls.size(); ++rank) {
    const bool last = rank + 1 == calls.size();
    folder.write(
        fmt::format("rank-{}.jsonl", rank),
        fmt::format(
            R"({{"format":"streamproof-recording","version":2,"rank":{},"ranks":{},"run":"{}"}}
["site",0,"train.py",3,3,"","step"]
["stack",0,[0]]
["group",0,"world","0",{}]
{}
["end"]
["exit",{}]
)",
            rank, calls.size(), last ? last_run : "a", calls.size() == 2 ? "[0,1]" : "[0,1,2]",
            calls[rank], last ? last_exit : 0));
  }
  return std::make_shared<Schedule>(read_recording(folder.path()));
}

std::string reduces_with(std::string_view reduction) {
  return fmt::format(R"(["communicate",0,1,0,[["all_reduce","float32",4,null,[],{},null]]])",
                     reduction);
}

std::string all_to_all_of(std::string_view count, std::string_view splits) {
  return fmt::format(R"(["communicate",0,1,0,[["all_to_all","float32",{},null,[],null,{}]]])",
                     count, splits);
}

std::vector<FindingKind> errors_in(const std::shared_ptr<const Schedule>& schedule) {
  std::vector<FindingKind> kinds;
  for (const Finding& finding : check(schedule).findings) {
    if (finding.kind == FindingKind::CollectiveMismatch || finding.kind == FindingKind::Deadlock) {
      kinds.push_back(finding.kind);
    }
  }
  std::sort(kinds.begin(), kinds.end());
  return kinds;
}

const std::vector kOneMismatch{FindingKind::CollectiveMismatch};

TEST_CASE("a recording of version 2 still opens, and shows its faults", "[recording]") {
  const auto schedule = std::make_shared<const Schedule>(
      read_recording(testing::source_path("tests/fixtures/recording-v2")));
  CHECK(errors_in(schedule) == std::vector{FindingKind::CollectiveMismatch,
                                           FindingKind::CollectiveMismatch, FindingKind::Deadlock});
  CHECK(schedule->caveats.size() == 3);
}

TEST_CASE("reduction operators are compared where both are known", "[recording]") {
  CHECK(errors_in(read_version_2({reduces_with(R"("sum")"), reduces_with(R"("max")")})) ==
        kOneMismatch);
  CHECK(check(read_version_2({reduces_with(R"("max")"), reduces_with(R"("max")")})).verdict ==
        Verdict::Safe);
  CHECK(check(read_version_2({reduces_with("null"), reduces_with(R"("max")")})).verdict ==
        Verdict::Safe);
}

TEST_CASE("each split of an all-to-all is compared with the peer's", "[recording]") {
  const std::string even = all_to_all_of("6", "null");
  const std::string second = all_to_all_of("null", "[[2,9,0],[2,9,5]]");
  const auto with_third = [&](std::string_view splits) {
    return read_version_2({even, second, all_to_all_of("null", splits)});
  };
  CHECK(check(with_third("[[2,5,1],[2,0,1]]")).verdict == Verdict::Safe);
  CHECK(errors_in(with_third("[[2,4,1],[2,0,1]]")) == kOneMismatch);
  CHECK(errors_in(with_third("[[2,5,1],[2,1,1]]")) == kOneMismatch);
  CHECK(errors_in(with_third("[[2,5,1],[3,0,1]]")) == kOneMismatch);
  CHECK_THROWS_WITH(with_third("[[2,5],[2,0]]"), "there must be a split for each member");
}

TEST_CASE("a stopped rank hangs, unless it may have waited for one that failed", "[recording]") {
  const std::vector<std::string> calls{R"(["stopped",0,"weights"])", ""};
  CHECK(errors_in(read_version_2(calls)) == std::vector{FindingKind::Deadlock});
  CHECK(check(read_version_2(calls, "a", 1)).verdict == Verdict::Incomplete);
  CHECK(check(read_version_2({R"(["stopped",0,null])", ""})).verdict == Verdict::Incomplete);
}

TEST_CASE("the files of two runs are refused together", "[recording]") {
  CHECK_THROWS_WITH(read_version_2({"", ""}, "b"), "this file is of another run than the others");
}

TEST_CASE("a name for a stream counts only if every rank has it", "[recording]") {
  const auto with = [](std::string_view streams) {
    return fmt::format(R"(["statement",0,3,3,9,true,null,true,{}])", streams);
  };
  const auto run = read_version_2({with(R"([["a",1],["b",1]])"), with(R"([["b",1]])")});
  const auto& streams = run->symbols->python->statements.begin()->second.streams;
  REQUIRE(streams.size() == 1);
  CHECK(run->text(streams[0].first) == "b");
  CHECK_THROWS_AS(read_version_2({with(R"([["a",7]])"), with("[]")}), InputError);
}

TEST_CASE("a block's label leaves its fingerprint as it is", "[recording]") {
  const std::string race = R"(["stream",2,"side",0]
["allocate",0,1,0,16,"float32","empty_result"]
["work",0,"fill_",1,[["w",0,0,16]]]
["work",0,"sum",2,[["r",0,0,16]]])";
  const auto print = [](const std::string& calls) {
    return fingerprint(check(read_version_2({calls, calls})).findings.at(0));
  };
  CHECK(print(race) == print(race + "\n" + R"(["names",0,"fc.weight",[[0,"x"]]])"));
}

}  // namespace
}  // namespace streamproof::traces
