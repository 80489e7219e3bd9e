#include "checker/check/occurrences/known.hpp"

#include <algorithm>
#include <utility>

#include "checker/check/occurrences/circumstances.hpp"
#include "checker/check/occurrences/patterns.hpp"

namespace streamproof {
namespace {

// The keys of a site, as model/occurrence.hpp lists them.
constexpr std::size_t kNamesAndBuffers = 1;
constexpr std::size_t kNames = 2;
constexpr std::size_t kMostUnrolled = 64;

std::span<const SiteUse> sites_of(const OccurrenceKey& key) {
  return std::span(key.sites).first(std::min(key.sites.size(), kSitesOfOccurrence));
}

bool covers(const OccurrenceKey& known, const OccurrenceKey& now) {
  const bool spans_turns = known.sites[0].calls != known.sites[1].calls;
  for (std::size_t i = 0; i < sites_of(now).size(); ++i) {
    if (!continues(known.sites[i].calls, now.sites[i].calls, spans_turns && i < 2)) return false;
  }
  return continues(known.ranks, now.ranks) && continues_range(known.bytes, now.bytes) &&
         keeps_circumstances(known, now);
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

// A loop over buffers may be written out, or the other way round. Then one site stands for several
// with its names, of which each has buffers of its own.
std::vector<const SiteKeys*> KnownOccurrences::unrolled(const SiteKeys& old) const {
  const auto found = sites_.find({kNames, old[kNames].hash});
  if (found == sites_.end() || old[kNamesAndBuffers].count > 1 ||
      sites_.contains({0, old.front().hash})) {
    return {};
  }
  std::vector<const SiteKeys*> like = found->second;
  if ((like.size() == 1) == (old[kNames].count == 1) || like.size() > kMostUnrolled) return {};
  std::erase_if(like, [](const SiteKeys* site) {
    return site == nullptr || (*site)[kNamesAndBuffers].count > 1;
  });
  return like;
}

void KnownOccurrences::add(FindingKind kind, const OccurrenceKey& key) {
  known_.push_back(&key);
  const std::span<const SiteUse> uses = sites_of(key);
  std::vector<std::vector<SiteKey>> places(1);
  for (std::size_t i = 0; i < uses.size(); ++i) {
    std::vector<const SiteKeys*> now;
    if (i < 2 && uses.size() == kSitesOfOccurrence) now = unrolled(uses[i].site);
    if (now.empty()) now.push_back(successor(uses[i].site));
    if (now.front() == nullptr) return;
    for (const std::vector<SiteKey>& place : std::exchange(places, {})) {
      for (const SiteKeys* site : now) places.emplace_back(place).push_back(site->front());
    }
  }
  for (std::vector<SiteKey>& place : places)
    by_sites_.emplace(std::pair(kind, std::move(place)), known_.size() - 1);
}

std::optional<KnownOccurrences::Match> KnownOccurrences::find(FindingKind kind,
                                                              const OccurrenceKey& key) const {
  std::vector<SiteKey> sites;
  for (const SiteUse& use : sites_of(key)) sites.push_back(use.site.front());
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
