#include "checker/check/occurrences/known.hpp"

#include <algorithm>

namespace streamproof {
namespace {

std::int64_t size_of(const Subset& subset) {
  std::int64_t size = 0;
  for (const auto& [begin, end] : subset.ranges) size += end - begin;
  return size;
}

bool includes(const Subset& known, const Subset& now) {
  auto at = known.ranges.begin();
  for (const auto& [begin, end] : now.ranges) {
    while (at != known.ranges.end() && at->second < end) ++at;
    if (at == known.ranges.end() || begin < at->first) return false;
  }
  return true;
}

// At the same size, no other member may take part. At another, only as many more as were added.
bool has_spread(const Subset& known, const Subset& now, bool resized, std::int64_t added) {
  return resized ? size_of(now) - size_of(known) > added : !includes(known, now);
}

bool has_moved(const Subset& known, const Subset& now) {
  return known.total == now.total && !known.ranges.empty() && !now.ranges.empty() &&
         (known.ranges.back().second <= now.ranges.front().first ||
          now.ranges.back().second <= known.ranges.front().first);
}

bool covers(const OccurrenceKey& known, const OccurrenceKey& now) {
  const std::int64_t more_ranks = now.ranks.total - known.ranks.total;
  if (has_spread(known.ranks, now.ranks, more_ranks != 0, std::max<std::int64_t>(more_ranks, 0)))
    return false;
  bool resized = more_ranks != 0;
  std::int64_t added = std::max<std::int64_t>(more_ranks, 0);
  for (std::size_t i = 0; i < now.sites.size(); ++i) {
    const std::int64_t more = now.sites[i].calls.total - known.sites[i].calls.total;
    resized = resized || more != 0;
    added = std::max(added, more);
  }
  for (std::size_t i = 0; i < now.sites.size(); ++i) {
    if (has_spread(known.sites[i].calls, now.sites[i].calls, resized, added)) return false;
  }
  return !has_moved(known.bytes, now.bytes);
}

}  // namespace

KnownOccurrences::KnownOccurrences(std::span<const SiteKeys> sites) {
  for (const SiteKeys& site : sites) {
    for (std::size_t k = 0; k < site.size(); ++k) {
      if (site[k].index >= site[k].count) continue;  // only in a path that was not checked
      std::vector<const SiteKeys*>& like = sites_[{k, site[k].hash}];
      like.resize(site[k].count);
      like[site[k].index] = &site;
    }
  }
}

// A site whose text is still there has not been edited or renamed, so a like one is another.
const SiteKeys* KnownOccurrences::successor(const SiteKeys& old) const {
  for (std::size_t k = 0; k < old.size(); ++k) {
    const auto found = sites_.find({k, old[k].hash});
    if (found == sites_.end()) continue;
    const std::vector<const SiteKeys*>& like = found->second;
    if (k == 0) return like[std::min<std::size_t>(old[k].index, like.size() - 1)];
    if (like.size() == old[k].count) return like[old[k].index];
  }
  return nullptr;
}

void KnownOccurrences::add(FindingKind kind, const OccurrenceKey& key) {
  known_.push_back(&key);
  std::vector<SiteKey> sites;
  for (const SiteUse& use : key.sites) {
    const SiteKeys* now = successor(use.site);
    if (now == nullptr) return;
    sites.push_back(now->front());
  }
  by_sites_.emplace(std::pair(kind, std::move(sites)), known_.size() - 1);
}

std::optional<KnownOccurrences::Match> KnownOccurrences::find(FindingKind kind,
                                                              const OccurrenceKey& key) const {
  std::vector<SiteKey> sites;
  sites.reserve(key.sites.size());
  for (const SiteUse& use : key.sites) sites.push_back(use.site.front());
  std::optional<Match> match;
  for (auto [at, last] = by_sites_.equal_range({kind, sites}); at != last; ++at) {
    match = {at->second, covers(*known_[at->second], key)};
    if (match->covers) break;
  }
  return match;
}

Finding narrowed(const Finding& finding, std::vector<Occurrence> occurrences) {
  Finding part =
      occurrences.size() == finding.occurrences.size() ? finding : *occurrences.front().example;
  part.cause = finding.cause;
  part.occurrences = std::move(occurrences);
  return part;
}

}  // namespace streamproof
