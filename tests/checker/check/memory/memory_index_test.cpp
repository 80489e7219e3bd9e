// The oracle's programs are too short to reach the indexes of checker/memory. These are long, and
// each index is held to a plain search.
#include <map>
#include <random>
#include <string>

#include <fmt/core.h>

#include "checker/check/memory/access_index.hpp"
#include "checker/check/memory/pending_uses.hpp"
#include "checker/check/memory/races.hpp"
#include "tests/helpers/catch.hpp"
#include "tests/helpers/specs.hpp"

namespace streamproof::testing {
namespace {

class IndexDice {
 public:
  explicit IndexDice(unsigned seed) : engine_(seed) {}

  std::uint32_t below(std::uint32_t bound) { return engine_() % bound; }

 private:
  std::mt19937 engine_;
};

std::string moving_views(IndexDice& dice) {
  static const std::vector<std::string> kParts{"",          "",          "[i]",       "[i]",
                                               "[i % 3]",   "[0:i + 1]", "[i:64]",    "[63-i]",
                                               "[i:i + 9]", "[i // 12]", "[i:127-i]", "[100]"};
  const char buffer = static_cast<char>('a' + dice.below(3));
  if (dice.below(8) == 0) {
    return fmt::format("[{}[(i + j * {}) % 120:][:1 + j % 4] for j in range({})]", buffer,
                       1 + dice.below(40), 17 + dice.below(8));
  }
  std::string views = "[";
  for (std::uint32_t n = dice.below(3); n > 0; --n) {
    views += static_cast<char>('a' + dice.below(3));
    views += kParts[dice.below(static_cast<std::uint32_t>(kParts.size()))] + ", ";
  }
  return views + "]";
}

std::string long_racy_spec(IndexDice& dice) {
  static const std::vector<std::string> kStreams{"default", "s", "t"};
  std::string text = "streams: [s, t]\nbuffers: {a: 128, b: 128, c: 128}\nprogram:\n";
  for (std::uint32_t loops = 1 + dice.below(2); loops > 0; --loops) {
    text += "  - for i in range(32):\n";
    for (std::uint32_t n = 2 + dice.below(3); n > 0; --n) {
      text += "    - with " + kStreams[dice.below(3)] + ":\n      - kernel('k', reads=";
      text += moving_views(dice) + ", writes=";
      text += moving_views(dice) + ", updates=";
      text += (dice.below(6) == 0 ? moving_views(dice) : "[]") + ")\n";
      if (dice.below(5) != 0) continue;
      text += fmt::format("    - if i % {} == 9:\n      - ", 10 + dice.below(20));
      text += kStreams[dice.below(3)];
      text += dice.below(3) == 0 ? ".synchronize()\n"
                                 : ".wait_stream(" + kStreams[dice.below(3)] + ")\n";
    }
  }
  return text;
}

void add_plain_race(const Program& program, CallId earlier, CallId later, RankFindings& findings) {
  std::map<FindingKind, MemoryRange> fitting;
  for (const Access& a : program.accesses_of(earlier)) {
    for (const Access& b : program.accesses_of(later)) {
      if (!a.overlaps(b)) continue;
      const MemoryRange range{a.buffer, std::max(a.begin, b.begin), std::min(a.end, b.end)};
      if (a.reads() && b.writes()) fitting.emplace(FindingKind::WriteAfterRead, range);
      if (a.writes() && b.reads()) fitting.emplace(FindingKind::ReadAfterWrite, range);
      if (a.writes() && b.writes()) fitting.emplace(FindingKind::WriteAfterWrite, range);
    }
  }
  if (fitting.empty()) return;
  findings.add(fitting.begin()->first, {earlier, later, fitting.begin()->second});
}

std::string list_races(const RankFindings& findings) {
  std::string text;
  for (const auto& [key, race] : findings.all()) {
    text += fmt::format("{} of calls {} and {} on {}[{}:{}], {} times\n", to_string(key.kind),
                        race.earlier, race.later, race.range->buffer, race.range->begin,
                        race.range->end, race.count);
  }
  return text;
}

// Returns the number of findings.
std::size_t require_same_races(const std::string& text) {
  const auto schedule = schedule_of(text);
  const Program& program = schedule->program_of(0);
  RankFindings found(program);
  RankFindings expected(program);
  RaceDetector detector(program, found);
  Clocks clocks(program);
  for (CallId later = 0; later < program.calls.size(); ++later) {
    clocks.step();
    if (!program.calls[later].is_work()) continue;
    const Clock clock = clocks.of_stream(program.calls[later].stream);
    detector.visit(later, clock, clocks.of_host());
    for (CallId earlier = 0; earlier < later; ++earlier) {
      if (clock.follows(program.calls[earlier].stream, earlier)) continue;
      add_plain_race(program, earlier, later, expected);
    }
  }
  INFO(text);
  REQUIRE(list_races(found) == list_races(expected));
  return expected.all().size();
}

TEST_CASE("the race detector agrees with a comparison of all pairs in long programs") {
  std::size_t races = 0;
  for (unsigned seed = 0; seed < 150; ++seed) {
    IndexDice dice(seed);
    races += require_same_races(long_racy_spec(dice));
  }
  CHECK(races > 500);
}

// In each, only the first call of `fill` gives a write-after-write, and only with the second
// `clear`.
TEST_CASE("a fruitless search for an older call is made again for another range") {
  CHECK(require_same_races(R"(
streams: [s]
buffers: {a: 32, b: 2}
program:
  - for i in range(32):
      - kernel("fill", reads=a[0:i], writes=b if i else b[1])
  - with s:
      - for j in range(2):
          - kernel("clear", writes=[a, b[j]])
)") == 2);
}

TEST_CASE("a fruitless search for an older call is made again for a stream that waited less") {
  CHECK(require_same_races(R"(
streams: [s, t]
buffers: {a: 32, b: 2}
program:
  - for i in range(32):
      - kernel("fill", reads=a[0:i], writes=b)
      - if i == 0:
          - s.wait_stream(default)
  - for stream in [s, t]:
      - with stream:
          - kernel("clear", writes=[a, b])
)") == 3);
}

TEST_CASE("the access index gives the latest call of each label") {
  constexpr std::uint32_t kBytes = 301;
  for (unsigned seed = 0; seed < 20; ++seed) {
    IndexDice dice(seed);
    const auto random_range = [&](std::uint32_t longest) {
      const std::uint32_t begin = dice.below(kBytes);
      return AccessIndex::ByteRange{begin, std::min(kBytes, begin + 1 + dice.below(longest))};
    };
    AccessIndex index(kBytes);
    std::vector<std::pair<AccessIndex::ByteRange, AccessRecord>> records;
    LatestAccesses found;
    for (CallId call = 0; call < 300; ++call) {
      const AccessIndex::ByteRange range = random_range(dice.below(8) == 0 ? kBytes : 4);
      records.emplace_back(range, AccessRecord{call, dice.below(1 + seed % 7)});
      index.add(range, records.back().second);
      for (int question = 0; question < 2; ++question) {
        const AccessIndex::ByteRange asked = random_range(kBytes);
        const CallId since = dice.below(call + 1);
        std::map<std::uint32_t, CallId> expected;
        for (const auto& [touched, record] : records) {
          if (record.call >= since && touched.overlaps(asked)) expected[record.label] = record.call;
        }
        found.clear();
        index.find(asked, since, found);
        found.fold(0);
        std::map<std::uint32_t, CallId> given;
        for (const AccessRecord record : found.all()) given[record.label] = record.call;
        REQUIRE(given == expected);
        REQUIRE(found.size() == expected.size());
      }
    }
  }
}

TEST_CASE("pending uses give each statement's latest use before an allocation") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    IndexDice dice(seed);
    PendingUses pending_uses;
    std::vector<std::pair<PendingUses::PendingUse, StatementId>> added;
    for (CallId release = 20; release < 220; ++release) {
      const CallId use = release - 1 - dice.below(20);
      added.push_back(
          {{release, use, release - 20}, dice.below(1 + seed)});  // `access` is its place
      pending_uses.add(added.back().first, added.back().second);
      const CallId allocation = dice.below(release + 40);
      const CallId since = dice.below(release);
      std::map<StatementId, CallId> expected;
      for (const auto& [left, statement] : added) {
        if (left.release >= allocation || left.use < since) continue;
        expected[statement] = std::max(expected[statement], left.use);
      }
      std::map<StatementId, CallId> given;
      pending_uses.for_each_latest(allocation, since, [&](const auto& left) {
        REQUIRE(given.emplace(added[left.access].second, left.use).second);
      });
      REQUIRE(given == expected);
    }
  }
}

}  // namespace
}  // namespace streamproof::testing
