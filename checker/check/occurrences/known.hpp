// Says which occurrences of a result an earlier revision had, for the gate and for baselines.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "model/finding.hpp"

namespace streamproof {

class KnownOccurrences {
 public:
  // `sites` are those of the result that will be asked about, and must outlive this.
  explicit KnownOccurrences(std::span<const SiteKeys> sites);

  // One of the earlier revision, which must outlive this. They are numbered as they are added.
  void add(FindingKind kind, const OccurrenceKey& key);

  struct Match {
    std::size_t known;
    bool covers;  // otherwise it has spread to other calls, ranks or bytes
  };
  // The known occurrence at the same sites, if there is one.
  std::optional<Match> find(FindingKind kind, const OccurrenceKey& key) const;

 private:
  const SiteKeys* successor(const SiteKeys& old) const;
  std::vector<const SiteKeys*> unrolled(const SiteKeys& old) const;

  // By the number of a key and its hash, in the order of their indices.
  std::map<std::pair<std::size_t, std::uint32_t>, std::vector<const SiteKeys*>> sites_;
  std::multimap<std::pair<FindingKind, std::vector<SiteKey>>, std::size_t> by_sites_;
  std::vector<const OccurrenceKey*> known_;
};

// The finding as it is with only these of its occurrences, of which there is at least one.
Finding narrowed(const Finding& finding, std::vector<Occurrence> occurrences);

}  // namespace streamproof
