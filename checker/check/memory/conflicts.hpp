// What two calls that overlap in memory would do to each other, however many accesses they have.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "model/finding_kind.hpp"
#include "model/schedule/program.hpp"

namespace streamproof {

// The first name that fits an earlier and a later access, if they overlap.
inline std::optional<FindingKind> race_kind(bool read, bool wrote, const Access& later) {
  if (read && later.writes()) return FindingKind::WriteAfterRead;
  if (wrote && later.reads()) return FindingKind::ReadAfterWrite;
  if (wrote && later.writes()) return FindingKind::WriteAfterWrite;
  return std::nullopt;
}

// The first name that fits any accesses of two calls, and the first two accesses that it fits.
struct Conflict {
  FindingKind kind;
  std::uint32_t earlier;  // among the accesses of its own call
  std::uint32_t later;

  auto operator<=>(const Conflict&) const = default;
};

class Conflicts {
 public:
  explicit Conflicts(const Program& program) : program_(&program) {}

  std::optional<Conflict> between(CallId earlier, CallId later);

 private:
  // Some accesses of one call, sorted by where they begin, as an implicit interval tree.
  class SortedAccesses {
   public:
    SortedAccesses(std::span<const Access> accesses, bool writing);

    // The lowest place among the call's accesses of one that overlaps, or kNone.
    std::uint32_t first_overlap(std::span<const Access> accesses, const Access& other) const;

   private:
    struct Node {
      std::uint32_t place;
      std::uint32_t lowest;    // of the places in its subtree
      std::uint32_t furthest;  // the place there of the access that ends last
    };

    static const Node& summarise(std::span<const Access> accesses, std::span<Node> nodes);
    static void search(std::span<const Access> accesses, std::span<const Node> nodes,
                       const Access& other, std::uint32_t& first);

    std::vector<Node> nodes_;
  };

  std::optional<Conflict> between_wide(CallId earlier, CallId later);

  const Program* program_;
  std::unordered_map<CallId, std::array<SortedAccesses, 2>> sorted_;  // the reads, and the writes
  // Two wide calls meet once for each access.
  CallId known_later_ = kNone;
  std::unordered_map<CallId, std::optional<Conflict>> known_;
};

}  // namespace streamproof
