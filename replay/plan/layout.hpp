// Where one rank's buffers lie in the memory of a replay.
//
// A buffer is cut wherever an access begins or ends, so that work touches each piece whole or not
// at all. Scaled down, a piece is one cell, and every overlap is kept. At full size it has a cell
// for each element.
#pragma once

#include <optional>
#include <vector>

#include "replay/plan/forcing.hpp"

namespace streamproof::replay {

using PieceId = std::uint32_t;

struct Piece {
  std::int64_t begin = 0;  // in bytes, from the start of its buffer or of the freed one below that
  std::int64_t end = 0;
  std::uint64_t cell = 0;
  std::uint64_t cells = 1;
  bool pinned = false;
};

struct Pieces {
  PieceId first = 0;
  PieceId last = 0;  // one past

  bool operator==(const Pieces&) const = default;
};

class CellLayout {
 public:
  static constexpr std::uint64_t kPoisonCell = 0;  // of pinned memory

  CellLayout(const Program& program, const std::optional<BlockOverlay>& placement, bool full_size);

  std::size_t size() const { return pieces_.size(); }
  const Piece& operator[](PieceId piece) const { return pieces_[piece]; }
  Pieces overlapping(const MemoryRange& range) const;
  Pieces of(const Access& access) const {
    return overlapping({access.buffer, access.begin, access.end});
  }
  MemoryRange range(BufferId buffer, PieceId piece) const;

  std::uint64_t device_cells() const { return device_cells_; }
  std::uint64_t pinned_cells() const { return pinned_cells_; }

 private:
  BufferId home(BufferId buffer) const;
  std::int64_t shift(BufferId buffer) const;

  std::optional<BlockOverlay> placement_;
  std::vector<Piece> pieces_;
  std::vector<PieceId> first_piece_;  // for each buffer, and one more
  std::uint64_t device_cells_ = 0;
  std::uint64_t pinned_cells_ = kPoisonCell + 1;
};

}  // namespace streamproof::replay
