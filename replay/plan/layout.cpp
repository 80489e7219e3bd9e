#include "replay/plan/layout.hpp"

#include <algorithm>

namespace streamproof::replay {

CellLayout::CellLayout(const Program& program, const std::optional<BlockOverlay>& placement,
                       bool full_size)
    : placement_(placement) {
  std::vector<std::vector<std::int64_t>> cuts(program.buffers.size());
  std::vector<bool> pinned(program.buffers.size());
  for (CallId c = 0; c < program.calls.size(); ++c) {
    if (!program.calls[c].is_work()) continue;
    for (const Access& access : program.accesses_of(c)) {
      const BufferId buffer = home(access.buffer);
      cuts[buffer].push_back(access.begin + shift(access.buffer));
      cuts[buffer].push_back(access.end + shift(access.buffer));
      if (program.buffers[access.buffer].pinned || program.is_host(program.calls[c].stream)) {
        pinned[buffer] = true;
      }
    }
  }
  // Far past any memory, and low enough that sums of it cannot wrap.
  constexpr std::uint64_t kMostCells = 1ULL << 48;
  for (BufferId b = 0; b < cuts.size(); ++b) {
    first_piece_.push_back(static_cast<PieceId>(pieces_.size()));
    std::vector<std::int64_t>& at = cuts[b];
    std::sort(at.begin(), at.end());
    at.erase(std::unique(at.begin(), at.end()), at.end());
    std::uint64_t& used = pinned[b] ? pinned_cells_ : device_cells_;
    for (std::size_t i = 1; i < at.size(); ++i) {
      const auto elements = static_cast<std::uint64_t>(
          (at[i] - at[i - 1] - 1) / element_bytes(program.buffers[b].dtype) + 1);
      pieces_.push_back({at[i - 1], at[i], used, full_size ? elements : 1, pinned[b]});
      used = std::min(used + pieces_.back().cells, kMostCells);
    }
  }
  first_piece_.push_back(static_cast<PieceId>(pieces_.size()));
}

Pieces CellLayout::overlapping(const MemoryRange& range) const {
  const auto begin = pieces_.begin() + first_piece_[home(range.buffer)];
  const auto end = pieces_.begin() + first_piece_[home(range.buffer) + 1];
  const std::int64_t by = shift(range.buffer);
  const auto first = std::partition_point(
      begin, end, [&](const Piece& piece) { return piece.end - by <= range.begin; });
  const auto last = std::partition_point(
      first, end, [&](const Piece& piece) { return piece.begin - by < range.end; });
  return {static_cast<PieceId>(first - pieces_.begin()),
          static_cast<PieceId>(last - pieces_.begin())};
}

MemoryRange CellLayout::range(BufferId buffer, PieceId piece) const {
  return {buffer, pieces_[piece].begin - shift(buffer), pieces_[piece].end - shift(buffer)};
}

BufferId CellLayout::home(BufferId buffer) const {
  return placement_ && buffer == placement_->later ? placement_->freed : buffer;
}

std::int64_t CellLayout::shift(BufferId buffer) const {
  return placement_ && buffer == placement_->later ? placement_->offset : 0;
}

}  // namespace streamproof::replay
