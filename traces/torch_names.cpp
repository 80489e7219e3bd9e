#include "traces/torch_names.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "support/text.hpp"

namespace streamproof::traces {

TransferKind torch_transfer_kind(std::string_view name) {
  // Each comes before those that it contains.
  static constexpr std::array<std::pair<std::string_view, TransferKind>, 12> kWords{{
      {"barrier", TransferKind::Barrier},
      {"allreduce", TransferKind::AllReduce},
      {"reducescatter", TransferKind::ReduceScatter},
      {"allgather", TransferKind::AllGather},
      {"alltoall", TransferKind::AllToAll},
      {"broadcast", TransferKind::Broadcast},
      {"reduce", TransferKind::Reduce},
      {"gather", TransferKind::Gather},
      {"scatter", TransferKind::Scatter},
      {"sendrecv", TransferKind::Other},
      {"send", TransferKind::Send},
      {"recv", TransferKind::Recv},
  }};
  std::string plain = lower_case(name.substr(0, name.find('(')));
  std::erase(plain, '_');
  for (const auto& [word, kind] : kWords) {
    if (plain.find(word) != std::string::npos) return kind;
  }
  return TransferKind::Other;
}

std::optional<DType> torch_dtype(std::string_view name) {
  return parse_dtype(lower_case(name));
}

std::int64_t agreed_count(TransferKind kind, std::int64_t input, std::int64_t output) {
  switch (kind) {
    case TransferKind::AllToAll:
    case TransferKind::Barrier:
    case TransferKind::Gather:
    case TransferKind::Scatter:
    case TransferKind::Other: return Transfer::kAnyCount;
    default: return std::max({input, output, Transfer::kAnyCount});
  }
}

std::vector<RankId> parse_rank_list(std::string_view text) {
  constexpr std::string_view kPunctuation = "[], ";
  std::vector<RankId> ranks;
  for (std::size_t at = text.find_first_not_of(kPunctuation); at != std::string_view::npos;) {
    const auto [end, error] =
        std::from_chars(&text[at], text.data() + text.size(), ranks.emplace_back());
    if (error != std::errc()) return {};
    at = text.find_first_not_of(kPunctuation, end - text.data());
  }
  return ranks;
}

}  // namespace streamproof::traces
