#include "traces/recording/recording.hpp"

#include <fmt/core.h>

#include "checker/check/check.hpp"
#include "support/files.hpp"
#include "support/random.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/program.hpp"

namespace streamproof::traces {
namespace {

using testing::contains;
using testing::Scratch;

std::string recording_header(int rank = 0, int ranks = 1) {
  return R"({"format":"streamproof-recording","version":1,"rank":)" + std::to_string(rank) +
         ",\"ranks\":" + std::to_string(ranks) + "}\n";
}

// Five lines: a stack, the stream 2, and a block 0 of 16 floats.
const std::string kDeclarations = R"(["site",0,"train.py",3,3,"step","x = y"]
["site",1,"train.py",9,9,"","step"]
["stack",0,[0,1]]
["stream",2,"side"]
["allocate",0,1,0,64,"float32","x"]
)";
const std::string kEnding = "[\"end\"]\n[\"exit\",0]\n";

std::shared_ptr<const Schedule> read_one_rank(const std::string& text, const Limits& limits = {}) {
  const Scratch folder;
  folder.write("rank-0.jsonl", text);
  return std::make_shared<Schedule>(read_recording(folder.path(), limits));
}

std::shared_ptr<const Schedule> read_records(const std::string& records) {
  return read_one_rank(recording_header() + kDeclarations + records + "\n" + kEnding);
}

template <class Read>
std::string recording_refusal(Read read) {
  try {
    read();
  } catch (const InputError& error) {
    return std::to_string(error.where().line) + ": " + error.what();
  }
  return "accepted";
}

const std::string kStoredRecording = testing::source_path("tests/fixtures/recording-v1");

TEST_CASE("a recording of version 1 still opens, and shows its race", "[recording]") {
  REQUIRE(is_recording(kStoredRecording));
  const auto schedule = std::make_shared<const Schedule>(read_recording(kStoredRecording));
  CHECK(schedule->ranks.size() == 2);
  const CheckResult result = check(schedule);
  REQUIRE(result.verdict == Verdict::Unsafe);
  const Finding& finding = result.findings.front();
  CHECK(finding.kind == FindingKind::WriteAfterRead);
  const Program& program = schedule->program_of(0);
  const Call& later = program.calls[finding.ops[1].call];
  CHECK(schedule->text(schedule->symbols->statement(later.statement).text) ==
        "bucket.copy_(gradient)");
  CHECK(schedule->text(program.frames[later.frame].name) == "reduce");
  CHECK(schedule->text(program.buffers[finding.range->buffer].name) == "bucket");
}

TEST_CASE("like ranks share a program and meet on one communicator", "[recording]") {
  const Scratch folder;
  for (int rank = 0; rank < 2; ++rank) {
    folder.write("rank-" + std::to_string(rank) + ".jsonl",
                 recording_header(rank, 2) + kDeclarations + R"(["group",0,"world","0",[0,1]]
["communicate",0,1,0,[["all_reduce","float32",0,null,[]]]]
["communicate",0,1,0,[["all_reduce","float32",16,null,[["u",0,0,64]]]]]
)" + kEnding);
  }
  const Schedule schedule = read_recording(folder.path());
  CHECK(schedule.programs.size() == 1);
  CHECK(schedule.communicators.size() == 1);
  REQUIRE(schedule.program_of(1).transfers.size() == 1);
  const Transfer& transfer = schedule.program_of(1).transfers[0];
  CHECK((transfer.count == 16 && transfer.input == 0 && transfer.output == 0));
}

TEST_CASE("no prefix of a safe recording is called safe", "[recording]") {
  const std::string whole = recording_header() + kDeclarations + kEnding;
  CHECK(check(read_one_rank(whole)).verdict == Verdict::Safe);
  for (std::size_t size = recording_header().size(); size + 1 < whole.size(); ++size) {
    CHECK(check(read_one_rank(whole.substr(0, size))).verdict == Verdict::Incomplete);
  }
}

TEST_CASE("a missing or failed rank forbids safe", "[recording]") {
  const auto lone = read_one_rank(recording_header(0, 3) + kEnding);
  CHECK(lone->ranks[2].absent);
  CHECK(lone->caveats == std::vector<Caveat>{{"the recording of ranks 1, 2 is missing", true}});
  CHECK(read_one_rank(recording_header() + "[\"end\"]\n[\"exit\",3]\n")->caveats ==
        std::vector<Caveat>{
            {"the recording of rank 0 is cut off (the script failed with exit code 3)", true}});
}

TEST_CASE("a byte order mark and CRLF change nothing", "[recording]") {
  std::string saved = "\xEF\xBB\xBF";
  const std::string clean = recording_header() + kDeclarations + "\n" + kEnding;
  for (const char c : clean) saved += c == '\n' ? "\r\n" : std::string(1, c);
  CHECK(read_one_rank(saved)->program_of(0) == read_one_rank(clean)->program_of(0));
}

// Gives its record, and marks its bytes.
std::string random_view(Random& random, std::vector<bool>& bytes) {
  const auto between = [&](std::size_t least, std::size_t most) {
    return least + random.below(most - least + 1);
  };
  const std::size_t begin = between(0, 3000);
  const std::size_t length = between(1, 3);
  std::string text = fmt::format(R"([["w",1,{},{})", begin, length);
  std::vector<std::size_t> starts{begin};
  const auto repeat = [&](std::size_t count, std::size_t stride) {
    text += fmt::format(",{},{}", count, stride);
    const std::size_t old = starts.size();
    for (std::size_t at = 0; at < old * (count - 1); ++at) starts.push_back(starts[at] + stride);
  };
  if (between(0, 1) == 0) repeat(between(2, 3), between(1, 40));
  if (between(0, 9) > 0) repeat(between(300, 1500), 12 * between(1, 4));
  for (const std::size_t start : starts)
    std::fill_n(bytes.begin() + std::ptrdiff_t(start), length, true);
  return text + "]]";
}

TEST_CASE("views of any number of runs race exactly when they share a byte", "[recording]") {
  constexpr std::size_t kBytes = 80'000;
  Random random(7);
  int races = 0;
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<bool> first(kBytes);
    std::vector<bool> second(kBytes);
    std::string records = fmt::format(R"(["allocate",0,1,1,{},"uint8","y"])", kBytes);
    records += fmt::format("\n[\"work\",0,\"a\",1,{}]", random_view(random, first));
    records += fmt::format("\n[\"work\",0,\"b\",2,{}]", random_view(random, second));
    bool share = false;
    for (std::size_t byte = 0; byte < kBytes; ++byte) share |= first[byte] && second[byte];
    const CheckResult result = check(read_records(records));
    INFO(records);
    CHECK(result.verdict == (share ? Verdict::Unsafe : Verdict::Safe));
    CHECK(result.caveats.empty());
    races += share ? 1 : 0;
  }
  CHECK(races > 50);
  CHECK(races < 250);
}

TEST_CASE("strided views are split where streams share the block", "[recording]") {
  const std::string columns = R"(["work",0,"zero_",1,[["w",0,0,8,4,16]]])";
  CHECK(read_records(columns)->program_of(0).accesses ==
        std::vector<Access>{{0, AccessMode::Write, 0, 56}});
  const std::string beside =
      "\n"
      R"(["work",0,"zero_",2,[["w",0,8,8,2,16,2,32]]])";
  const std::string touching =
      "\n"
      R"(["work",0,"zero_",2,[["w",0,8,9,2,32]]])";
  CHECK(check(read_records(columns + beside)).verdict == Verdict::Safe);
  CHECK(check(read_records(columns + touching)).verdict == Verdict::Unsafe);
}

TEST_CASE("a bad record is refused at its line", "[recording]") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"[\"work\",", "7: this line is not valid JSON in UTF-8"},
      {"{}", "7: expected a record, which is an array"},
      {R"(["dance"])", "7: `dance` is no kind of record"},
      {R"(["free",5,0])", "7: stack 5 is not declared"},
      {R"(["stream",2,"again"])", "7: stream 2 is declared twice"},
      {"[\"free\",0,0]\n[\"free\",0,0]", "8: the block has been freed already"},
      {R"(["work",0,"k",1,[["w",0,60,8]]])", "7: the length must be a whole number from 1 to 4"},
      {R"(["work",0,"k",1,[["w",0,0,8,5,16]]])", "7: the view leaves its block"},
      {R"(["work",0,"k",0,[["r",0,0,8]]])", "7: the host cannot touch device memory"},
      {R"(["wait_event",0,"explicit",1,4])", "7: event 4 is not declared"},
      {R"(["wait_stream",0,"explicit",1,0])", "7: the host is not allowed here, only a stream"},
      {R"(["group",0,"g","1",[0,0]])", "7: a group must hold this rank, and no rank twice"},
      {"[\"end\"]\n[\"free\",0,0]", "8: a record follows the end of the recording"},
  };
  for (const auto& entry : cases) {
    CHECK(recording_refusal([&] { read_records(entry.first); }) == entry.second);
  }
}

TEST_CASE("a header from the future or past a limit is refused", "[recording]") {
  CHECK(recording_refusal([] {
          read_one_rank(R"({"format":"streamproof-recording","version":3})");
        }) == "1: the recording is of version 3, and this program reads up to 2");
  CHECK(contains(recording_refusal([] { read_one_rank(recording_header(0, 1'000'000'000)); }),
                 "limit of 131072 ranks"));
  Limits limits;
  limits.operations.value = 1;
  CHECK(recording_refusal([&] {
          read_one_rank(recording_header() + kDeclarations + "[\"free\",0,0]\n", limits);
        }) == "7: more than the limit of 1 operations");
}

TEST_CASE("a recording with a changed digit is refused or checked", "[recording]") {
  const Scratch folder;
  const std::string text = read_file(kStoredRecording + "/rank-0.jsonl", Limits().file_bytes);
  folder.write("rank-1.jsonl", read_file(kStoredRecording + "/rank-1.jsonl", Limits().file_bytes));
  Random random(1);
  int refused = 0;
  constexpr int kTries = 300;
  for (int turn = 0; turn < kTries; ++turn) {
    std::string changed = text;
    const std::size_t at = changed.find_first_of("0123456789", random.below(changed.size() - 3));
    changed[at] = static_cast<char>('0' + random.below(10));
    folder.write("rank-0.jsonl", changed);
    try {
      check(std::make_shared<Schedule>(read_recording(folder.path())));
    } catch (const InputError&) {
      ++refused;
    }
  }
  CHECK((refused > 0 && refused < kTries));
}

}  // namespace
}  // namespace streamproof::traces
