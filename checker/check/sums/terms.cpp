#include "checker/check/sums/terms.hpp"

namespace streamproof {
namespace {

constexpr std::uint64_t kMostTimes = 1U << 30;  // repeated doubling stops counting here

}  // namespace

RankMultisets::Id RankMultisets::of(std::span<const RankId> ranks, std::uint64_t times) {
  std::vector<RankRun> runs;
  for (const RankId rank : ranks) {
    if (runs.empty() || runs.back().end != rank) runs.push_back({rank, rank, times});
    ++runs.back().end;
  }
  return intern(runs);
}

RankMultisets::Id RankMultisets::only(RankId rank) {
  const auto [place, fresh] = only_.try_emplace(rank);
  if (fresh) place->second = of({&rank, 1}, 1);
  return place->second;
}

RankMultisets::Id RankMultisets::sum(Id a, Id b) {
  const auto [place, fresh] = sums_.try_emplace(std::uint64_t{a} << 32 | b);
  if (!fresh) return place->second;
  std::vector<RankRun> all = runs(a);
  all.insert(all.end(), runs(b).begin(), runs(b).end());
  return place->second = intern(all);
}

RankMultisets::Id RankMultisets::spread_in_full(Id bag, Id holders) {
  const auto [place, fresh] = spread_.try_emplace(std::uint64_t{bag} << 32 | holders);
  if (!fresh) return place->second;
  std::uint64_t copies = 0;
  for (const RankRun& run : runs(holders)) copies += run.end - run.first;
  std::vector<RankRun> all;
  for (const RankRun& run : runs(bag)) {
    if (run.first != kHolder) {
      all.push_back({run.first, run.end, std::min(run.times * copies, kMostTimes)});
      continue;
    }
    for (const RankRun& values : runs(holders))
      all.push_back({values.first, values.end, run.times});
  }
  return place->second = intern(all);
}

RankMultisets::Id RankMultisets::intern(const std::vector<RankRun>& overlapping) {
  std::vector<std::pair<RankId, std::int64_t>> steps;
  steps.reserve(2 * overlapping.size());
  for (const RankRun& run : overlapping) {
    steps.emplace_back(run.first, run.times);
    steps.emplace_back(run.end, -static_cast<std::int64_t>(run.times));
  }
  std::sort(steps.begin(), steps.end());
  std::vector<RankRun> runs;
  std::int64_t height = 0;
  for (std::size_t i = 0; i + 1 < steps.size(); ++i) {
    height += steps[i].second;
    const RankRun run{steps[i].first, steps[i + 1].first,
                      std::min<std::uint64_t>(height, kMostTimes)};
    if (run.first == run.end || height == 0) continue;
    if (!runs.empty() && runs.back().end == run.first && runs.back().times == run.times) {
      runs.back().end = run.end;
    } else {
      runs.push_back(run);
    }
  }
  const auto [place, fresh] = ids_.try_emplace(std::move(runs), static_cast<Id>(runs_.size()));
  if (fresh) runs_.push_back(&place->first);
  return place->second;
}

IndexRange TermTable::spread(IndexRange sum, RankMultisets::Id holders) {
  const IndexRange result{static_cast<std::uint32_t>(terms_.size()), sum.count};
  for (std::uint32_t i = sum.first; i < sum.first + sum.count; ++i) {
    const NamedTerm term = terms_[i];
    terms_.push_back({term.name, bags_.spread(term.ranks, holders)});
  }
  return result;
}

bool TermTable::equal(IndexRange a, IndexRange b) const {
  if (a.count != b.count) return false;
  return a.first == b.first || std::equal(of(a).begin(), of(a).end(), of(b).begin());
}

void TermTable::add(const Segments& a, const Segments& b, Segments& total) {
  total.clear();
  std::int64_t begin = 0;
  for (auto x = a.begin(), y = b.begin(); x != a.end() && y != b.end();) {
    const std::int64_t end = std::min(x->end, y->end);
    append(total, end - begin, add(x->terms, y->terms));
    begin = end;
    if (x->end == end) ++x;
    if (y->end == end) ++y;
  }
}

IndexRange TermTable::add(IndexRange a, IndexRange b) {
  if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
  const auto first = static_cast<std::uint32_t>(terms_.size());
  std::uint32_t x = a.first;
  std::uint32_t y = b.first;
  while (x < a.first + a.count || y < b.first + b.count) {
    if (terms_.size() - first == most_names_) {
      if (terms_.back().name != NamedTerm::kOthers) terms_.push_back({NamedTerm::kOthers});
      break;
    }
    const bool has_x = x < a.first + a.count;
    const bool has_y = y < b.first + b.count;
    NamedTerm next;
    if (has_x && has_y && terms_[x].name == terms_[y].name) {
      next = {terms_[x].name, bags_.sum(terms_[x].ranks, terms_[y].ranks)};
      ++x;
      ++y;
    } else {
      next = terms_[has_x && (!has_y || terms_[x].name < terms_[y].name) ? x++ : y++];
    }
    terms_.push_back(next);
  }
  return {first, static_cast<std::uint32_t>(terms_.size()) - first};
}

}  // namespace streamproof
