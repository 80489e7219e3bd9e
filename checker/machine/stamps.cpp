#include "checker/machine/stamps.hpp"

#include <algorithm>

namespace streamproof::explorer {

Stamps::Grid::Grid(const Program& program) {
  using Address = std::pair<BufferId, std::int64_t>;
  std::vector<Address> bounds;
  for (const Access& access : program.accesses) {
    bounds.emplace_back(access.buffer, access.begin);
    bounds.emplace_back(access.buffer, access.end);
  }
  std::sort(bounds.begin(), bounds.end());
  bounds.erase(std::unique(bounds.begin(), bounds.end()), bounds.end());
  for (std::size_t i = 1; i < bounds.size(); ++i) {
    if (bounds[i - 1].first != bounds[i].first) continue;
    cells.push_back({bounds[i].first, bounds[i - 1].second, bounds[i].second});
  }

  const auto cells_before = [&](const Address& bound) -> std::size_t {
    const auto before = [&](const MemoryRange& cell) {
      return Address{cell.buffer, cell.begin} < bound;
    };
    return std::partition_point(cells.begin(), cells.end(), before) - cells.begin();
  };
  first_slot.push_back(0);
  for (const Access& access : program.accesses) {
    first_cell.push_back(cells_before({access.buffer, access.begin}));
    const std::size_t covered = cells_before({access.buffer, access.end}) - first_cell.back();
    first_slot.push_back(first_slot.back() + covered);
  }
}

Stamps::Stamps(const Schedule& schedule, const Limits& limits) : schedule_(&schedule) {
  grids_.reserve(schedule.programs.size());
  for (const auto& program : schedule.programs) grids_.emplace_back(*program);
  std::size_t cells = 0;
  std::size_t slots = 0;
  for (RankId rank = 0; rank < schedule.ranks.size(); ++rank) {
    first_cell_.push_back(cells);
    first_slot_.push_back(slots);
    cells += grid(rank).cells.size();
    slots += grid(rank).first_slot.back();
    limits.memory_bytes.enforce((cells + slots) * sizeof(Stamp));
  }
  held_.assign(cells, kNone);
  found_.assign(slots, kNone);
}

// Reads come first, since an operation in place reads what was there before it.
void Stamps::touch(RankId rank, CallId call) {
  const Program& program = schedule_->program_of(rank);
  const Grid& own = grid(rank);
  const std::uint32_t first = program.calls[call].first_access;
  const std::size_t end = first + program.accesses_of(call).size();
  for (const bool writing : {false, true}) {
    for (std::uint32_t access = first; access < end; ++access) {
      if (program.accesses[access].writes() != writing) continue;
      Stamp* cells = held_.data() + first_cell_[rank] + own.first_cell[access];
      const std::size_t count = own.first_slot[access + 1] - own.first_slot[access];
      std::copy_n(cells, count, found_.data() + first_slot_[rank] + own.first_slot[access]);
      if (writing) std::fill_n(cells, count, access);
    }
  }
}

void Stamps::untouch(RankId rank, CallId call) {
  const Program& program = schedule_->program_of(rank);
  const std::uint32_t first = program.calls[call].first_access;
  auto access = static_cast<std::uint32_t>(first + program.accesses_of(call).size());
  while (access-- > first) {
    if (!program.accesses[access].writes()) continue;
    const std::span<const Stamp> before = found(rank, access);
    std::copy(before.begin(), before.end(),
              held_.data() + first_cell_[rank] + grid(rank).first_cell[access]);
  }
}

void Stamps::touch_in_issue_order(const std::function<bool(RankId, CallId)>& runs) {
  for (RankId rank = 0; rank < schedule_->ranks.size(); ++rank) {
    const std::vector<Call>& calls = schedule_->program_of(rank).calls;
    for (CallId call = 0; call < calls.size(); ++call) {
      if (!calls[call].is_work() || runs(rank, call)) touch(rank, call);
    }
  }
}

bool Stamps::found_alike(RankId rank, CallId call, const Stamps& other) const {
  const Program& program = schedule_->program_of(rank);
  const std::vector<std::size_t>& slots = grid(rank).first_slot;
  const std::uint32_t first = program.calls[call].first_access;
  const std::size_t begin = first_slot_[rank] + slots[first];
  const std::size_t end = first_slot_[rank] + slots[first + program.accesses_of(call).size()];
  return std::equal(found_.data() + begin, found_.data() + end, other.found_.data() + begin);
}

}  // namespace streamproof::explorer
