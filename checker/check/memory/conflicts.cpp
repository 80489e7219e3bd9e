#include "checker/check/memory/conflicts.hpp"

#include <algorithm>
#include <utility>

namespace streamproof {
namespace {

// Addresses that put all buffers in a row.
std::pair<BufferId, std::int64_t> first_address(const Access& access) {
  return {access.buffer, access.begin};
}

std::pair<BufferId, std::int64_t> end_address(const Access& access) {
  return {access.buffer, access.end};
}

void keep_first(std::optional<Conflict>& first, const Conflict& found) {
  if (!first || found < *first) first = found;
}

}  // namespace

Conflicts::SortedAccesses::SortedAccesses(std::span<const Access> accesses, bool writing) {
  for (std::uint32_t at = 0; at < accesses.size(); ++at) {
    if (writing ? accesses[at].writes() : accesses[at].reads()) nodes_.push_back({at, at, at});
  }
  std::stable_sort(nodes_.begin(), nodes_.end(), [&](const Node& a, const Node& b) {
    return first_address(accesses[a.place]) < first_address(accesses[b.place]);
  });
  if (!nodes_.empty()) summarise(accesses, nodes_);
}

const Conflicts::SortedAccesses::Node& Conflicts::SortedAccesses::summarise(
    std::span<const Access> accesses, std::span<Node> nodes) {
  const std::size_t middle = nodes.size() / 2;
  Node& root = nodes[middle];
  for (const std::span<Node> half : {nodes.first(middle), nodes.subspan(middle + 1)}) {
    if (half.empty()) continue;
    const Node& child = summarise(accesses, half);
    root.lowest = std::min(root.lowest, child.lowest);
    if (end_address(accesses[child.furthest]) > end_address(accesses[root.furthest])) {
      root.furthest = child.furthest;
    }
  }
  return root;
}

std::uint32_t Conflicts::SortedAccesses::first_overlap(std::span<const Access> accesses,
                                                       const Access& other) const {
  std::uint32_t first = kNone;
  search(accesses, nodes_, other, first);
  return first;
}

void Conflicts::SortedAccesses::search(std::span<const Access> accesses,
                                       std::span<const Node> nodes, const Access& other,
                                       std::uint32_t& first) {
  if (nodes.empty()) return;
  const std::size_t middle = nodes.size() / 2;
  const Node& root = nodes[middle];
  if (root.lowest >= first || end_address(accesses[root.furthest]) <= first_address(other)) return;
  if (accesses[root.lowest].overlaps(other)) {
    first = root.lowest;
    return;
  }
  if (accesses[root.place].overlaps(other)) first = std::min(first, root.place);
  search(accesses, nodes.first(middle), other, first);
  if (first_address(accesses[root.place]) < end_address(other)) {
    search(accesses, nodes.subspan(middle + 1), other, first);
  }
}

std::optional<Conflict> Conflicts::between(CallId earlier, CallId later) {
  constexpr std::size_t kFewAccesses = 16;
  const std::span<const Access> a = program_->accesses_of(earlier);
  const std::span<const Access> b = program_->accesses_of(later);
  if (std::max(a.size(), b.size()) > kFewAccesses) {
    if (std::exchange(known_later_, later) != later) known_ = decltype(known_)();
    const auto [place, fresh] = known_.try_emplace(earlier);
    if (fresh) place->second = between_wide(earlier, later);
    return place->second;
  }
  std::optional<Conflict> first;
  for (std::uint32_t i = 0; i < a.size(); ++i) {
    for (std::uint32_t j = 0; j < b.size(); ++j) {
      if (!a[i].overlaps(b[j])) continue;
      if (const auto kind = race_kind(a[i].reads(), a[i].writes(), b[j])) {
        keep_first(first, {*kind, i, j});
      }
    }
  }
  return first;
}

// Each access of the narrower call is looked up among those of the wider.
std::optional<Conflict> Conflicts::between_wide(CallId earlier, CallId later) {
  const std::span<const Access> a = program_->accesses_of(earlier);
  const std::span<const Access> b = program_->accesses_of(later);
  const bool earlier_is_wide = a.size() > b.size();
  const auto [wide, narrow] = earlier_is_wide ? std::pair(a, b) : std::pair(b, a);
  const CallId wide_call = earlier_is_wide ? earlier : later;
  auto sorted = sorted_.find(wide_call);
  if (sorted == sorted_.end()) {
    const auto of = [all = wide](bool writing) { return SortedAccesses(all, writing); };
    sorted = sorted_.emplace(wide_call, std::array{of(false), of(true)}).first;
  }
  std::optional<Conflict> first;
  for (std::uint32_t n = 0; n < narrow.size(); ++n) {
    for (const SortedAccesses& some : sorted->second) {
      const std::uint32_t w = some.first_overlap(wide, narrow[n]);
      if (w == kNone) continue;
      const auto [i, j] = earlier_is_wide ? std::pair(w, n) : std::pair(n, w);
      if (const auto kind = race_kind(a[i].reads(), a[i].writes(), b[j])) {
        keep_first(first, {*kind, i, j});
      }
    }
  }
  return first;
}

}  // namespace streamproof
