// What tells apart the faults that one finding stands for, in a form that outlives an edit.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <utility>
#include <vector>

namespace streamproof {

// Some of the numbers below `total`.
struct Subset {
  std::vector<std::pair<std::int64_t, std::int64_t>> ranges;  // half-open, ascending and apart
  std::int64_t total = 0;

  bool operator==(const Subset&) const = default;
};

// A site is the `index`th of the `count` that have this hash, in the order of their first calls.
struct SiteKey {
  std::uint32_t hash = 0;
  std::uint32_t index = 0;
  std::uint32_t count = 0;

  auto operator<=>(const SiteKey&) const = default;
};

// A site is a statement with its callers and its stream, or a declared buffer. Its keys go from
// the strictest to the loosest: its source text, its names with those of its buffers, its names
// alone, and the shape of the calls on its memory. Baselines store them, so they must not change.
using SiteKeys = std::array<SiteKey, 4>;

struct SiteUse {
  SiteKeys site;
  Subset calls;  // those of the site that take part; of a declared buffer, its copies

  bool operator==(const SiteUse&) const = default;
};

struct OccurrenceKey {
  // The earlier and the later operation. Of a memory fault also the memory, then circumstances.
  std::vector<SiteUse> sites;
  Subset ranks;
  Subset bytes;  // from the first that is shared to the last

  bool operator==(const OccurrenceKey&) const = default;
};

}  // namespace streamproof
