// Sums of terms, and arrays of them kept as runs of equal elements.
#pragma once

#include <algorithm>
#include <compare>
#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "checker/check/sums/flow.hpp"

namespace streamproof {

// Interned multisets of ranks: from whom the terms of one name came, and how many from each.
class RankMultisets {
 public:
  using Id = std::uint32_t;
  // Whichever member of a symmetry class holds the value, so that like ranks are summed once.
  static constexpr RankId kHolder = kNone - 1;
  static constexpr Id kHolderOnce = 0;

  struct RankRun {
    RankId first = 0;
    RankId end = 0;
    std::uint64_t times = 0;

    auto operator<=>(const RankRun&) const = default;
  };

  RankMultisets() { intern({{kHolder, kHolder + 1, 1}}); }

  const std::vector<RankRun>& runs(Id bag) const { return *runs_[bag]; }
  Id of(std::span<const RankId> ranks, std::uint64_t times);
  Id only(RankId rank);
  Id sum(Id a, Id b);
  // The sum of the bag as each of `holders`, a bag of one each, holds it.
  Id spread(Id bag, Id holders) {
    return bag == kHolderOnce ? holders : spread_in_full(bag, holders);
  }

 private:
  Id spread_in_full(Id bag, Id holders);
  Id intern(const std::vector<RankRun>& overlapping);

  std::map<std::vector<RankRun>, Id> ids_;
  std::vector<const std::vector<RankRun>*> runs_;
  // Every bucket asks for the same few results.
  std::unordered_map<std::uint64_t, Id> sums_;
  std::unordered_map<std::uint64_t, Id> spread_;
  std::unordered_map<RankId, Id> only_;
};

struct NamedTerm {
  static constexpr NameId kGarbage = kNone - 1;
  static constexpr NameId kOthers = kNone;  // in place of names that were dropped

  NameId name = 0;
  RankMultisets::Id ranks = RankMultisets::kHolderOnce;

  auto operator<=>(const NamedTerm&) const = default;
};

// Equal elements up to `end`, each the sum of some terms in the order of their names.
struct Segment {
  std::int64_t end = 0;
  IndexRange terms;
};
using Segments = std::vector<Segment>;

class TermTable {
 public:
  // Terms never cancel, so a sum with more names than any assertion wants need not keep them all.
  explicit TermTable(std::size_t most_names) : most_names_(most_names) {}

  RankMultisets& bags() { return bags_; }
  std::span<const NamedTerm> of(IndexRange sum) const {
    return {terms_.data() + sum.first, sum.count};
  }

  IndexRange single(NameId name) {
    terms_.push_back({name, RankMultisets::kHolderOnce});
    return {static_cast<std::uint32_t>(terms_.size() - 1), 1};
  }
  IndexRange spread(IndexRange sum, RankMultisets::Id holders);

  void append(Segments& array, std::int64_t length, IndexRange sum) const {
    const std::int64_t end = length + (array.empty() ? 0 : array.back().end);
    if (array.empty() || !equal(array.back().terms, sum)) array.emplace_back().terms = sum;
    array.back().end = end;
  }
  void append(Segments& array, std::span<const Segment> from, std::int64_t begin,
              std::int64_t end) const {
    auto segment = std::partition_point(from.begin(), from.end(),
                                        [&](const Segment& s) { return s.end <= begin; });
    for (; begin < end && segment != from.end(); ++segment) {
      const std::int64_t stop = std::min(end, segment->end);
      append(array, stop - begin, segment->terms);
      begin = stop;
    }
  }
  // Element by element; of equal lengths.
  void add(const Segments& a, const Segments& b, Segments& total);

 private:
  bool equal(IndexRange a, IndexRange b) const;
  IndexRange add(IndexRange a, IndexRange b);

  std::size_t most_names_;
  RankMultisets bags_;
  std::vector<NamedTerm> terms_;
};

}  // namespace streamproof
