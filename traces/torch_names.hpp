// PyTorch's names for collectives, dtypes and ranks, as profiler traces and dumps spell them.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "model/schedule/call.hpp"

namespace streamproof::traces {

// From `_allgather_base`, `all_reduce_barrier`, `ncclDevKernel_AllReduce_Sum` and the like.
TransferKind torch_transfer_kind(std::string_view name);

// From `BFloat16` or `Long`.
std::optional<DType> torch_dtype(std::string_view name);

// The count that all ranks must agree on, given one rank's elements; or Transfer::kAnyCount.
std::int64_t agreed_count(TransferKind kind, std::int64_t input, std::int64_t output);

// From `[0, 4, 8]`. Empty if the list was shortened with `...`, or is no list of ranks.
std::vector<RankId> parse_rank_list(std::string_view text);

}  // namespace streamproof::traces
