#include "tests/helpers/catch.hpp"
#include "tests/helpers/traces.hpp"
#include "traces/flight_recorder/data.hpp"
#include "traces/flight_recorder/dumps.hpp"
#include "traces/job_files.hpp"
#include "traces/torch_names.hpp"

using namespace streamproof;
using namespace streamproof::testing;
using namespace std::string_literals;

namespace {

std::string pickled_text(const std::string& text) {
  return "\x8c"s + static_cast<char>(text.size()) + text;
}

std::string pickled_frame(const std::string& file, char line, const std::string& function) {
  return "}(" + pickled_text("filename") + pickled_text(file) + pickled_text("line") + "K" + line +
         pickled_text("name") + pickled_text(function) + "u";
}

// An older dump: one `seq_id`, and no `pg_config`.
std::string old_pickled_dump() {
  return "\x80\x04}(" + pickled_text("version") + pickled_text("1.5") + pickled_text("entries") +
         "]}(" + pickled_text("seq_id") + "M\x2c\x01" + pickled_text("pg_id") + "K\0"s +
         pickled_text("profiling_name") + pickled_text("nccl:_all_gather_base") +
         pickled_text("frames") + "](" +
         pickled_frame("/lib/torch/distributed/distributed_c10d.py", 9, "all_gather") +
         pickled_frame("model.py", 12, "forward") + pickled_frame("train.py", 40, "main") + "euau.";
}

std::string pickle_refusal(const std::string& bytes) {
  const Limits limits;
  traces::PlainData data("dump", limits);
  try {
    traces::parse_pickle(bytes, data, limits);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

}  // namespace

TEST_CASE("a pickle's numbers and shared values are read", "[dumps]") {
  const Limits limits;
  traces::PlainData data("dump", limits);
  const auto items = data.list(traces::parse_pickle(
      "\x80\x02](J\xff\xff\xff\xff\x8a\x05\0\0\0\0\x01X\x01\0\0\0aq\x07h\x07\x88\x65."s, data,
      limits));
  REQUIRE(items.size() == 5);
  REQUIRE(data.integer(items[0]) == -1);
  REQUIRE(data.integer(items[1]) == std::int64_t{1} << 32);
  REQUIRE(data.text(items[3]) == "a");
  REQUIRE(data.integer(items[4]) == 1);
}

TEST_CASE("a pickle may not run code", "[dumps]") {
  REQUIRE(pickle_refusal("\x80\x02"
                         "cmath\nsqrt\nK\x04\x85R.") ==
          "refused the pickle opcode GLOBAL at byte 2: it could run code");
  for (const char opcode : "\x93Rbio\x81\x92\x82\x83\x84PQ"s) {
    REQUIRE(contains(pickle_refusal("\x80\x04NN"s + opcode + "."), "could run code"));
  }
}

TEST_CASE("a damaged pickle is refused", "[dumps]") {
  const std::string whole = old_pickled_dump();
  for (std::size_t size = 0; size < whole.size(); ++size) {
    REQUIRE(contains(pickle_refusal(whole.substr(0, size)), "is cut off"));
  }
  for (const std::string& bytes :
       {"."s, "h\x05."s, "NNa."s, "}(Nu."s, "Ne."s, "Nr\xff\xff\xff\x7f."s}) {
    REQUIRE(contains(pickle_refusal(bytes), "is damaged"));
  }
}

TEST_CASE("an entry's stack starts at the caller of torch.distributed", "[dumps]") {
  const Scratch folder;
  const HungJob job = traces::read_dumps({folder.write("trace_0", old_pickled_dump())});
  const Schedule& run = *job.schedule;
  const Program& program = run.program_of(0);
  REQUIRE(program.transfers.at(0).kind == TransferKind::AllGather);
  REQUIRE(job.sequence_numbers.at(0) == std::vector<std::int64_t>{300});
  const Statement& site = run.symbols->statement(program.calls[0].statement);
  REQUIRE(run.text(site.file) == "model.py");
  REQUIRE(site.line == 12);
  REQUIRE(run.symbols->statement(program.frames.at(program.calls[0].frame).statement).line == 40);
}

TEST_CASE("ranks are found in file names", "[dumps]") {
  using Numbers = std::vector<std::uint64_t>;
  REQUIRE(traces::ranks_in_names({"job7/_dump_10", "job7/_dump_2"}) == Numbers{10, 2});
  REQUIRE(traces::ranks_in_names({"Rank-3.try2.pkl", "Rank-4.try1.pkl"}) == Numbers{3, 4});
  REQUIRE(traces::ranks_in_names({"h100_1_99817.pkl", "h100_0_99816.pkl"}) == Numbers{1, 0});
  REQUIRE(traces::ranks_in_names({"run2/5/dump.pkl", "run2/6/dump.pkl"}) == Numbers{5, 6});
  REQUIRE(traces::ranks_in_names({"a.pkl", "b.pkl"}).empty());
}

TEST_CASE("stray and empty files are left out, and told of", "[dumps]") {
  const Scratch folder;
  DumpedJob{{{{"0", "all_reduce", 1}}, {}}}.write(folder);
  folder.write("rank_1.json", "");
  folder.write("job.log", "rank 1 was killed");
  folder.write("config_3.json", R"({"entries": 3})");
  const HungJob job = traces::read_dumps({folder.path()});
  REQUIRE(job.schedule->ranks.at(1).absent);
  REQUIRE(job.schedule->caveats.size() == 2);
  REQUIRE(contains(job.schedule->caveats[0].text, "rank_1.json: it is empty"));
  REQUIRE(job.schedule->caveats[1].text == "left out 2 other files");
}

TEST_CASE("dumps that cannot be one job are refused", "[dumps]") {
  const Scratch folder;
  REQUIRE_THROWS_AS(traces::read_dumps({folder.path()}), InputError);
  const DumpedJob job{{{}, {}}};
  job.write(folder);
  const std::string twin = folder.write("old_rank_1.json", job.json(1));
  REQUIRE_THROWS_AS(traces::read_dumps({folder.path()}), InputError);
  std::filesystem::remove(twin);
  folder.write("rank_1.json", "\x80\x02\x63math\nsqrt\n.");
  REQUIRE_THROWS_AS(traces::read_dumps({folder.path()}), InputError);
}
