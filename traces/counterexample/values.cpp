#include "traces/counterexample/values.hpp"

#include <fmt/core.h>

namespace streamproof::traces {
namespace {

bool operands_fit(const Program& program, const Transfer& transfer, bool is_root) {
  const auto elements = [&](std::uint32_t index) -> std::int64_t {
    if (index == kNone) return 0;
    const Access& access = program.accesses[index];
    const DType dtype = program.buffers[access.buffer].dtype;
    return dtype == transfer.dtype ? (access.end - access.begin) / element_bytes(dtype) : -1;
  };
  const auto are = [&](std::int64_t input, std::int64_t output) {
    return elements(transfer.input) == input && elements(transfer.output) == output;
  };
  const std::int64_t count = transfer.count;
  const std::int64_t members = program.groups[transfer.group].size;
  if (transfer.kind == TransferKind::Barrier) return are(0, 0);
  if (count < (transfer.point_to_point() ? 0 : 1)) return false;
  const bool divides = count % members == 0;
  const bool rooted = transfer.peer != kNone;
  switch (transfer.kind) {
    case TransferKind::AllReduce: return are(count, count);
    case TransferKind::Broadcast: return rooted && (is_root ? are(count, 0) : are(0, count));
    case TransferKind::Reduce: return rooted && are(count, is_root ? count : 0);
    case TransferKind::ReduceScatter: return divides && are(count, count / members);
    case TransferKind::AllGather: return divides && are(count / members, count);
    case TransferKind::AllToAll: return divides && are(count, count);
    case TransferKind::Send: return are(count, 0);
    case TransferKind::Recv: return are(0, count);
    default: return false;
  }
}

}  // namespace

std::optional<std::string> obstacle_to_sums(const Schedule& schedule) {
  const auto has_sums = [](const auto& program) { return !program->sums.empty(); };
  if (std::none_of(schedule.programs.begin(), schedule.programs.end(), has_sums)) return {};

  std::vector<std::vector<RankId>> ranks_of(schedule.programs.size());
  for (RankId id = 0; id < schedule.ranks.size(); ++id) {
    const Rank& rank = schedule.ranks[id];
    if (rank.absent || rank.cut_off || !rank.earlier_collectives.empty()) {
      return fmt::format("it asserts sums, and rank {} is not whole", id);
    }
    ranks_of[rank.program].push_back(id);
  }
  for (std::size_t p = 0; p < ranks_of.size(); ++p) {
    const Program& program = *schedule.programs[p];
    const std::vector<RankId>& ranks = ranks_of[p];
    for (TransferId t = 0; t < program.transfers.size(); ++t) {
      const Transfer& transfer = program.transfers[t];
      const bool has_root = std::binary_search(ranks.begin(), ranks.end(), transfer.peer);
      if (!operands_fit(program, transfer, has_root) ||
          (ranks.size() > 1 && !operands_fit(program, transfer, false))) {
        return fmt::format("transfer {} has operands that do not fit its kind and count", t);
      }
    }
  }
  return {};
}

}  // namespace streamproof::traces
