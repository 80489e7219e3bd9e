#include "checker/check/occurrences/finder.hpp"

#include <algorithm>
#include <utility>

#include "checker/check/memory/conflicts.hpp"

namespace streamproof {
namespace {

using Bits = boost::dynamic_bitset<>;

// For one program: comparisons of accesses, and bits that say which calls take part.
constexpr std::uint64_t kMostComparisonsByRange = 4'000'000;
constexpr std::uint64_t kMostComparisons = 50'000'000;
constexpr std::uint64_t kMostBits = 2'000'000'000;

struct TooManyPairs : std::exception {};

void unite_bits(Bits& into, Bits other) {
  into.resize(std::max(into.size(), other.size()));
  other.resize(into.size());
  into |= other;
}

void widen(Subset& bytes, std::pair<std::int64_t, std::int64_t> range, std::int64_t total) {
  if (bytes.ranges.empty()) bytes.ranges.push_back(range);
  auto& [begin, end] = bytes.ranges.front();
  begin = std::min(begin, range.first);
  end = std::max(end, range.second);
  bytes.total = std::max(bytes.total, total);
}

Subset subset_of(const Bits& bits) {
  Subset subset{{}, static_cast<std::int64_t>(bits.size())};
  for (std::size_t bit = bits.find_first(); bit != Bits::npos; bit = bits.find_next(bit)) {
    const auto at = static_cast<std::int64_t>(bit);
    if (subset.ranges.empty() || subset.ranges.back().second != at)
      subset.ranges.emplace_back(at, at);
    ++subset.ranges.back().second;
  }
  return subset;
}

}  // namespace

class OccurrenceFinder::Pass {
 public:
  Pass(const Program& program, ProgramSites sites, bool by_range, Extents& extents)
      : program_(program), sites_(std::move(sites)), by_range_(by_range), extents_(extents) {}

  // Of the calls with one label, the detectors give only the latest. Any pending use meets every
  // later block, so the labels of uses are the coarser.
  void run(const Limits& limits, const RankContext* context) {
    PairWatch watch{[this](const FindingKey& key, const RankFinding& pair) { add(key, pair); }};
    std::map<std::pair<SiteId, SiteId>, std::uint32_t> coarse;
    std::map<std::pair<SiteId, Access>, std::uint32_t> fine;
    for (CallId c = 0; c < program_.calls.size(); ++c) {
      const SiteId site = sites_.calls[c].site;
      for (const Access& access : program_.accesses_of(c)) {
        const SiteId buffer = sites_.buffers[access.buffer].site;
        watch.uses.push_back(coarse.try_emplace({site, buffer}, coarse.size()).first->second);
        watch.races.push_back(by_range_
                                  ? fine.try_emplace({site, access}, fine.size()).first->second
                                  : watch.uses.back());
      }
    }
    RankAnalysis(program_, limits, context, true, &watch).finish();
  }

 private:
  // Two calls may share several buffers, and `pair` names only the first.
  void add(const FindingKey& key, RankFinding pair) {
    if (!is_memory_fault(key.kind)) return;
    spend();
    add_range(key, pair);
    if (!is_race(key.kind)) return;
    if (std::exchange(later_, pair.later) != pair.later) {
      const std::span<const Access> accesses = program_.accesses_of(later_);
      later_accesses_.assign(accesses.begin(), accesses.end());
      std::ranges::sort(later_accesses_);
    }
    BufferId done = pair.range->buffer;
    for (const Access& a : program_.accesses_of(pair.earlier)) {
      spend();
      for (const Access& b :
           std::ranges::equal_range(later_accesses_, a.buffer, {}, &Access::buffer)) {
        if (a.buffer == done) break;
        spend();
        if (!a.overlaps(b) || !race_kind(a.reads(), a.writes(), b)) continue;
        pair.range = {a.buffer, std::max(a.begin, b.begin), std::min(a.end, b.end)};
        add_range(key, pair);
        done = a.buffer;
      }
    }
  }

  void add_range(const FindingKey& key, const RankFinding& pair) {
    const MemoryRange& range = *pair.range;
    const std::array places{sites_.calls[pair.earlier], sites_.calls[pair.later],
                            sites_.buffers[range.buffer]};
    const auto [at, fresh] =
        extents_.try_emplace({key, {places[0].site, places[1].site, places[2].site}});
    Extent& extent = at->second;
    if (fresh) extent.first = pair;
    for (std::size_t i = 0; i < places.size(); ++i) {
      if (fresh) extent.calls[i].resize(sites_.sizes[places[i].site]);
      if (fresh) bits_ += extent.calls[i].size() + 8 * sizeof(Found);
      extent.calls[i].set(places[i].nth);
    }
    widen(extent.bytes, {range.begin, range.end}, program_.buffers[range.buffer].bytes);
  }

  void spend() {
    if (++comparisons_ > (by_range_ ? kMostComparisonsByRange : kMostComparisons) ||
        bits_ > kMostBits)
      throw TooManyPairs();
  }

  const Program& program_;
  ProgramSites sites_;
  bool by_range_;  // earlier calls of one site are told apart by the bytes that they touch
  Extents& extents_;
  CallId later_ = kNone;
  std::vector<Access> later_accesses_;  // by buffer
  std::uint64_t comparisons_ = 0;
  std::uint64_t bits_ = 0;
};

OccurrenceFinder::Extents OccurrenceFinder::extents_of(const Program& program,
                                                       const RankContext* context) {
  while (complete_) {
    try {
      Extents extents;
      Pass(program, sites_.number(program), by_range_, extents).run(limits_, context);
      return extents;
    } catch (const TooManyPairs&) {
      complete_ = std::exchange(by_range_, false);
    }
  }
  return {};
}

const OccurrenceFinder::Extents& OccurrenceFinder::own_extents(
    const std::shared_ptr<const Program>& program) {
  const auto [at, fresh] = own_.try_emplace(program);
  if (fresh) at->second = extents_of(*program, nullptr);
  return at->second;
}

void OccurrenceFinder::add_ranks(const std::shared_ptr<const Schedule>& run,
                                 std::span<const RankId> ranks, const RankContext* context) {
  const RankId rank = ranks.front();
  const auto& program = run->programs[run->ranks[rank].program];
  const Extents exact = context == nullptr ? Extents() : extents_of(*program, context);
  for (const auto& [identity, extent] : context == nullptr ? own_extents(program) : exact) {
    const auto [at, fresh] = found_.try_emplace(identity);
    Found& found = at->second;
    if (fresh) {
      const RankFinding& pair = extent.first;
      found.example = {identity.first.kind, run, {{rank, pair.earlier}, {rank, pair.later}}, rank};
      found.example.range = pair.range;
      found.example.free = pair.free;
      found.example.reused_by = pair.reused_by;
      found.example.count = extent.calls[1].count();
      found.ranks.resize(run->ranks.size());
    }
    for (std::size_t i = 0; i < extent.calls.size(); ++i)
      unite_bits(found.extent.calls[i], extent.calls[i]);
    widen(found.extent.bytes, extent.bytes.ranges.front(), extent.bytes.total);
    for (const RankId like : ranks) found.ranks.set(like);
  }
}

bool OccurrenceFinder::may_add(const std::shared_ptr<const Program>& program) {
  return std::ranges::any_of(own_extents(program),
                             [&](const auto& own) { return !found_.contains(own.first); });
}

bool OccurrenceFinder::is_first_to_show(const Program& program, Identities& shown) {
  const std::size_t before = shown.size();
  for (const auto& [identity, extent] : extents_of(program, nullptr)) shown.insert(identity);
  return shown.size() > before;
}

void OccurrenceFinder::finish(CheckResult& result) {
  if (result.verdict != Verdict::Unsafe) return;
  if (!complete_) {
    result.caveats.push_back(
        {"there are too many racing pairs to tell them all apart, so a known one may hide another",
         true});
    return;
  }
  result.sites = sites_.keys(*result.findings.front().run, programs_);
  for (Finding& finding : result.findings) {
    if (!is_error(finding.kind)) continue;
    std::vector<Occurrence> occurrences;
    const FindingKey key = key_of(*finding.run, finding);
    for (auto at = found_.lower_bound({key, {}}); at != found_.end() && at->first.first == key;
         ++at) {
      Found& found = at->second;
      OccurrenceKey own{{}, subset_of(found.ranks), found.extent.bytes};
      for (std::size_t i = 0; i < found.extent.calls.size(); ++i)
        own.sites.push_back({result.sites[at->first.second[i]], subset_of(found.extent.calls[i])});
      found.example.rank_count = found.ranks.count();
      occurrences.push_back({std::move(own), std::make_shared<const Finding>(found.example)});
    }
    if (!is_memory_fault(finding.kind)) {
      OccurrenceKey own;
      for (const Operation& op : {finding.ops.front(), finding.ops.back()}) {
        const SiteId site = sites_.number(finding.run->program_of(op.rank)).calls[op.call].site;
        own.sites.push_back({result.sites[site]});
      }
      occurrences.push_back({std::move(own), std::make_shared<const Finding>(finding)});
    }
    std::ranges::stable_sort(occurrences, {}, [](const Occurrence& one) {
      return std::tuple(one.example->rank, one.example->ops.back().call, ~one.example->ops[0].call);
    });
    finding.occurrences = std::move(occurrences);
  }
}

}  // namespace streamproof
