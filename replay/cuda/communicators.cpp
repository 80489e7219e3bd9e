#include "replay/cuda/communicators.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "replay/backend.hpp"
#include "replay/cuda/gpu.hpp"

namespace streamproof::replay::cuda {
namespace {

// A communicator, a kind, a width, a root or a sender, and a receiver.
using MessageShape =
    std::tuple<std::uint32_t, TransferKind, std::uint64_t, std::uint32_t, std::uint32_t>;

// Of all ranks, so that all go through the same list even where the schedule itself hangs.
std::set<MessageShape> shapes_of(const Plan& plan) {
  std::set<MessageShape> shapes;
  for (const Script& script : plan.scripts) {
    for (const Message& m : script.messages) {
      if (m.kind == TransferKind::Send) {
        shapes.emplace(m.communicator, m.kind, m.width, m.self, m.peer);
      } else if (m.kind == TransferKind::Recv) {
        shapes.emplace(m.communicator, TransferKind::Send, m.width, m.peer, m.self);
      } else {
        shapes.emplace(m.communicator, m.kind, m.width, m.peer, kNone);
      }
    }
  }
  return shapes;
}

// This rank's part in one exchange of that shape, with its input at cell 0.
std::vector<Message> rehearsal(const MessageShape& shape, std::uint32_t self, std::size_t members) {
  const auto [communicator, kind, width, first, second] = shape;
  const std::uint64_t output = input_parts(kind, members) * width;
  if (kind != TransferKind::Send) return {{kind, communicator, self, first, width, 0, output}};
  std::vector<Message> own;
  if (self == first) own.push_back({kind, communicator, self, second, width, 0, output});
  if (self == second)
    own.push_back({TransferKind::Recv, communicator, self, first, width, 0, output});
  return own;
}

}  // namespace

Communicators::Communicators(const Api& api, const Plan& plan, std::uint32_t script)
    : api_(api), plan_(plan), handles_(plan.communicators.size()) {
  for (const std::vector<std::uint32_t>& members : plan.communicators) {
    const auto own = std::find(members.begin(), members.end(), script);
    places_.push_back(own == members.end() ? kNone
                                           : static_cast<std::uint32_t>(own - members.begin()));
  }
}

std::vector<ncclUniqueId> Communicators::make_ids() const {
  std::vector<ncclUniqueId> ids(places_.size());
  for (std::size_t c = 0; c < ids.size(); ++c) {
    if (places_[c] == 0) api_.ncclGetUniqueId(&ids[c]);
  }
  return ids;
}

// Each call blocks until all members make it, so all ranks go in one order.
void Communicators::connect(const std::vector<std::vector<ncclUniqueId>>& ids_of_script) {
  for (std::size_t c = 0; c < places_.size(); ++c) {
    if (places_[c] == kNone) continue;
    const std::vector<std::uint32_t>& members = plan_.communicators[c];
    ncclComm_t made = nullptr;
    api_.ncclCommInitRank(&made, static_cast<int>(members.size()),
                          ids_of_script.at(members.front()).at(c), static_cast<int>(places_[c]));
    handles_[c] = made;
  }
}

// NCCL connects on first use, with the host blocked, which a closed delay kernel would make a
// deadlock.
void Communicators::warm_up() {
  for (const MessageShape& shape : shapes_of(plan_)) {
    const std::uint32_t communicator = std::get<0>(shape);
    if (places_[communicator] == kNone) continue;
    const std::size_t members = plan_.communicators[communicator].size();
    const std::vector<Message> own = rehearsal(shape, places_[communicator], members);
    if (own.empty()) continue;
    const std::uint64_t cells = own[0].output + output_parts(own[0].kind, members) * own[0].width;
    const CUdeviceptr scratch = allocate_zeros(api_, cells * sizeof(Cell));
    exchange(own, scratch, nullptr);
    api_.cuCtxSynchronize();
    api_.cuMemFree(scratch);
  }
}

void Communicators::exchange(std::span<const Message> messages, CUdeviceptr memory,
                             CUstream stream) {
  api_.ncclGroupStart();
  for (const Message& message : messages) post(message, memory, stream);
  api_.ncclGroupEnd();
}

void Communicators::post(const Message& message, CUdeviceptr memory, CUstream stream) {
  const Cell* input = as_pointer<Cell>(memory) + message.input;
  Cell* output = as_pointer<Cell>(memory) + message.output;
  const std::size_t width = message.width;
  const auto peer = static_cast<int>(message.peer);
  ncclComm_t comm = handle(message);
  switch (message.kind) {
    case TransferKind::AllReduce:
    case TransferKind::Barrier:
    case TransferKind::Other:
      return api_.ncclAllReduce(input, output, width, ncclUint64, ncclSum, comm, stream);
    case TransferKind::Broadcast:
      return api_.ncclBroadcast(input, output, width, ncclUint64, peer, comm, stream);
    case TransferKind::Reduce:
      return api_.ncclReduce(input, output, width, ncclUint64, ncclSum, peer, comm, stream);
    case TransferKind::ReduceScatter:
      return api_.ncclReduceScatter(input, output, width, ncclUint64, ncclSum, comm, stream);
    case TransferKind::AllGather:
      return api_.ncclAllGather(input, output, width, ncclUint64, comm, stream);
    case TransferKind::Send: return api_.ncclSend(input, width, ncclUint64, peer, comm, stream);
    case TransferKind::Recv: return api_.ncclRecv(output, width, ncclUint64, peer, comm, stream);
    case TransferKind::AllToAll:
    case TransferKind::Gather:
    case TransferKind::Scatter: break;
  }
  // NCCL has these three only from 2.28. Before that, PyTorch makes them of sends and receives too.
  const bool gathers = message.kind == TransferKind::Gather;
  const bool scatters = message.kind == TransferKind::Scatter;
  const bool root = message.self == message.peer;
  const auto members = static_cast<int>(plan_.communicators[message.communicator].size());
  for (int other = 0; other < members; ++other) {
    if (gathers ? other == peer : root || !scatters) {
      api_.ncclSend(input + (gathers ? 0 : other * width), width, ncclUint64, other, comm, stream);
    }
    if (scatters ? other == peer : root || !gathers) {
      api_.ncclRecv(output + (scatters ? 0 : other * width), width, ncclUint64, other, comm,
                    stream);
    }
  }
}

ncclComm_t Communicators::handle(const Message& message) const {
  if (ncclComm_t comm = handles_[message.communicator]) return comm;
  throw BackendError("the communicator was aborted");
}

void Communicators::check_health() const {
  for (ncclComm_t comm : handles_) {
    if (!comm) continue;
    ncclResult_t state = ncclSuccess;
    api_.ncclCommGetAsyncError(comm, &state);
    if (state != ncclInProgress) api_.check("an NCCL operation", state);
  }
}

void Communicators::close() {
  for (std::atomic<ncclComm_t>& entry : handles_) {
    if (ncclComm_t comm = entry.exchange(nullptr)) api_.ncclCommDestroy(comm);
  }
}

void Communicators::abort() {
  std::vector<ncclComm_t> open;
  for (std::atomic<ncclComm_t>& entry : handles_) {
    if (ncclComm_t comm = entry.exchange(nullptr)) open.push_back(comm);
  }
  for (ncclComm_t comm : open) api_.ncclCommAbort(comm);
}

}  // namespace streamproof::replay::cuda
