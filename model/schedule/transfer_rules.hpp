// What holds for a transfer whichever kind of input it comes from.
#pragma once

#include "model/schedule/call.hpp"

namespace streamproof {

// NCCL drops a collective of no elements, so it takes no place in its communicator's order.
inline bool is_dropped(const Transfer& transfer) {
  return transfer.count == 0 && !transfer.point_to_point() &&
         transfer.kind != TransferKind::Barrier;
}

// Whether it has a root, or another end.
constexpr bool names_peer(TransferKind kind) {
  using enum TransferKind;
  return kind == Broadcast || kind == Reduce || kind == Gather || kind == Scatter || kind == Send ||
         kind == Recv;
}

}  // namespace streamproof
