#include "replay/plan/communicator_map.hpp"

#include <algorithm>

#include "model/schedule/transfer_rules.hpp"

namespace streamproof::replay {
namespace {

// 32 MiB: past all of NCCL's buffering.
constexpr std::uint64_t kLongestScaledMessage = 1U << 22;

}  // namespace

std::uint64_t input_parts(TransferKind kind, std::size_t members) {
  using enum TransferKind;
  return kind == ReduceScatter || kind == AllToAll || kind == Scatter ? members : 1;
}

std::uint64_t output_parts(TransferKind kind, std::size_t members) {
  using enum TransferKind;
  return kind == AllGather || kind == AllToAll || kind == Gather ? members : 1;
}

CommunicatorMap::CommunicatorMap(const Schedule& run, const PlanOptions& options)
    : run_(run), options_(options) {
  if (options.scale == BufferScale::Small) return;
  for (RankId rank = 0; rank < run.ranks.size(); ++rank) {
    for (const Transfer& transfer : run.program_of(rank).transfers) {
      sizes_.emplace(Size{transfer.count, transfer.dtype}, sizes_.size());
      if (transfer.count == Transfer::kAnyCount) {
        uneven_.insert(run.ranks[rank].communicators[transfer.group]);
      }
    }
  }
}

std::optional<Message> CommunicatorMap::message(RankId rank, const Transfer& transfer) {
  const CommunicatorId communicator = run_.ranks[rank].communicators[transfer.group];
  const Used& used = use(communicator);
  Message message{transfer.kind, used.index};
  message.width = width(communicator, transfer);
  message.asked = transfer;
  if (options_.alone) {
    message.kind = TransferKind::AllReduce;
    return message;
  }
  message.self = used.places.at(rank);
  if (!names_peer(transfer.kind)) return message;
  if (const auto peer = used.places.find(transfer.peer); peer != used.places.end()) {
    message.peer = peer->second;
    return message;
  }
  if (transfer.point_to_point()) return std::nullopt;
  message.kind = TransferKind::Other;
  return message;
}

const CommunicatorMap::Used& CommunicatorMap::use(CommunicatorId communicator) {
  const auto [entry, fresh] = used_.try_emplace(communicator);
  if (!fresh) return entry->second;
  Used& used = entry->second;
  used.index = static_cast<std::uint32_t>(communicators_.size());
  communicators_.push_back(options_.alone ? std::vector<RankId>{0}
                                          : run_.communicators[communicator].members);
  for (const RankId member : communicators_.back()) used.places.emplace(member, used.places.size());
  return used;
}

std::uint64_t CommunicatorMap::width(CommunicatorId communicator, const Transfer& transfer) const {
  if (options_.scale == BufferScale::Small || uneven_.contains(communicator)) return 1;
  const std::size_t members = run_.communicators[communicator].members.size();
  const std::uint64_t parts =
      std::max(input_parts(transfer.kind, members), output_parts(transfer.kind, members));
  const std::uint64_t elements =
      std::max<std::uint64_t>(static_cast<std::uint64_t>(transfer.count) / parts, 1);
  if (options_.scale == BufferScale::Full) return elements;
  // A cell has eight bytes. The number of the size keeps unequal calls unequal.
  const auto bytes = static_cast<std::uint64_t>(element_bytes(transfer.dtype.value_or(DType::F32)));
  const std::uint64_t cells = std::min(elements, 8 * kLongestScaledMessage) * bytes / 8;
  const std::uint64_t capped = std::min(cells, kLongestScaledMessage);
  return capped - capped % sizes_.size() + sizes_.at({transfer.count, transfer.dtype}) + 1;
}

}  // namespace streamproof::replay
