// The machine's memory. Buffers are cut into cells at the bounds of all accesses, so that size
// costs nothing, and each cell holds the stamp of the write that last covered it.
//
// A stamp stands for that very write and all that it read, yet need only name the write: if every
// access finds the writes that it finds in the reference run, then by induction each of those read
// the same too.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "model/finding.hpp"
#include "support/limits.hpp"

namespace streamproof::explorer {

using Stamp = std::uint32_t;  // into the rank's Program::accesses; kNone before any write

class Stamps {
 public:
  Stamps(const Schedule& schedule, const Limits& limits);

  const Schedule& schedule() const { return *schedule_; }

  // Notes what each access of the call finds, and leaves its stamps.
  void touch(RankId rank, CallId call);
  void untouch(RankId rank, CallId call);  // the last that was touched

  // The reference run needs no machine: each rank's calls that `runs` accepts, in issue order.
  void touch_in_issue_order(const std::function<bool(RankId, CallId)>& runs);

  // Whether the call found the same here as in another run of this schedule.
  bool found_alike(RankId rank, CallId call, const Stamps& other) const;

  std::span<const MemoryRange> cells(RankId rank) const { return grid(rank).cells; }
  std::span<const Stamp> held(RankId rank) const {
    return {held_.data() + first_cell_[rank], grid(rank).cells.size()};
  }
  // The cells that an access covers, and what it found in each.
  std::span<const MemoryRange> cells(RankId rank, std::uint32_t access) const {
    return cells(rank).subspan(grid(rank).first_cell[access], found(rank, access).size());
  }
  std::span<const Stamp> found(RankId rank, std::uint32_t access) const {
    const std::vector<std::size_t>& slots = grid(rank).first_slot;
    return {found_.data() + first_slot_[rank] + slots[access], slots[access + 1] - slots[access]};
  }

 private:
  struct Grid {
    explicit Grid(const Program& program);

    std::vector<MemoryRange> cells;
    std::vector<std::size_t> first_cell;  // for each access
    std::vector<std::size_t> first_slot;  // for each access, and one past the last
  };

  const Grid& grid(RankId rank) const { return grids_[schedule_->ranks[rank].program]; }

  const Schedule* schedule_;
  std::vector<Grid> grids_;  // for each program
  std::vector<std::size_t> first_cell_;
  std::vector<std::size_t> first_slot_;
  std::vector<Stamp> held_;
  std::vector<Stamp> found_;
};

}  // namespace streamproof::explorer
