#include "checker/check/sums/interval_map.hpp"

#include <algorithm>
#include <utility>

#include "support/random.hpp"
#include "tests/helpers/catch.hpp"

namespace streamproof::testing {
namespace {

// For each element, its source and its place there.
using Provenance = std::vector<std::pair<std::uint32_t, std::int64_t>>;

Provenance element_by_element(const std::vector<Flow::Window>& pieces) {
  Provenance elements;
  for (const Flow::Window& piece : pieces) {
    for (std::int64_t i = 0; i < piece.length; ++i)
      elements.emplace_back(piece.source.operand, piece.offset + i);
  }
  return elements;
}

TEST_CASE("stretches hold what a plain array holds") {
  constexpr std::int64_t kLength = 1500;
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const auto below = [&](std::int64_t n) { return static_cast<std::int64_t>(random.below(n)); };
    IntervalMap intervals({}, kLength);
    Provenance plain = element_by_element({{kLength, 0, {}}});
    std::int64_t begin = 0;
    std::int64_t end = 0;
    for (NameId name = 1; name < 3000; ++name) {
      // Short ranges that walk up, walk down or jump fill many leaves, and long ones cross them.
      const std::int64_t length = 1 + below(below(200) == 0 ? kLength : 3);
      begin = seed % 3 == 0 ? end : seed % 3 == 1 ? begin - length : below(kLength);
      begin = (begin + kLength) % kLength;
      end = std::min(begin + length, kLength);
      const Flow::Window piece{end - begin, below(100), {Flow::Producer::Kind::Term, name}};
      intervals.write(begin, piece);
      std::ranges::copy(element_by_element({piece}), plain.begin() + begin);
      if (below(20) != 0) continue;

      const std::int64_t from = below(kLength);
      const std::int64_t to = from + 1 + below(kLength - from);
      std::vector<Flow::Window> read;
      intervals.read(from, to, read);
      REQUIRE(std::ranges::all_of(read, [](const Flow::Window& p) { return p.length > 0; }));
      REQUIRE(element_by_element(read) == Provenance(plain.begin() + from, plain.begin() + to));
    }
  }
}

}  // namespace
}  // namespace streamproof::testing
