// The one kernel that stands for all work. The CPU back end and nvcc both compile this file.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define STREAMPROOF_KERNEL_CODE __device__
#else
#define STREAMPROOF_KERNEL_CODE
#endif

#include "support/hash.hpp"

namespace streamproof::replay {

// A cell of memory holds a stamp: one more than the call that wrote it in the high half, and a
// digest of the rank and of all that the call read in the low half.
using Cell = std::uint64_t;

inline constexpr Cell kUnwritten = 0;
inline constexpr Cell kPoison = 0xdeadbeefdeadbeefU;
inline constexpr Cell kTorn = ~Cell{0};  // logged for cells that should be alike and are not

constexpr std::uint32_t writer_of(Cell stamp) {
  return static_cast<std::uint32_t>(stamp >> 32) - 1;
}

// One step of a kernel, on a run of cells. A kernel carries one sum from op to op.
struct KernelOp {
  enum class Op : std::uint8_t {
    Look,    // logs the stamp that it finds
    Read,    // logs it, and adds it to the sum
    Stamp,   // writes the call's stamp
    Pack,    // writes the sum, for a message to carry, and clears it
    Unpack,  // adds what a message brought to the sum
    Poison,
  };

  std::uint64_t cell = 0;
  std::uint64_t cells = 0;
  std::uint32_t slot = 0;  // of the log
  Op op = Op::Look;
  bool pinned = false;
};

struct Kernel {
  std::uint32_t first_op = 0;
  std::uint32_t kernel_ops = 0;
  std::uint32_t slot = 0;  // set to 1 at its end
  std::uint32_t rank = 0;
  std::uint32_t call = 0;
};

struct Memory {
  const KernelOp* kernel_ops = nullptr;
  Cell* device = nullptr;
  Cell* pinned = nullptr;
  Cell* log = nullptr;
};

// The first slots of every log.
inline constexpr std::uint32_t kSignalSlot = 0;    // 1 once the later operation has ended
inline constexpr std::uint32_t kDelaySlot = 1;     // a DelayState
inline constexpr std::uint32_t kHostSlot = 2;      // the call that the host is in, or kNone
inline constexpr std::uint32_t kFinishedSlot = 3;  // 1 once the host and its streams have ended
inline constexpr std::uint32_t kControlSlots = 4;

enum class DelayState : std::uint8_t {
  NotReached,
  Expired,    // before the later operation started
  Overtaken,  // it expired too, but the later operation, a transfer, had read its input
  Opened,
};

// Notes how a delay kernel's wait ended. `started` is the slot of the later operation's first
// kernel.
STREAMPROOF_KERNEL_CODE inline void end_delay(volatile Cell* log, std::uint32_t started) {
  const DelayState expired = log[started] != 0 ? DelayState::Overtaken : DelayState::Expired;
  log[kDelaySlot] = static_cast<Cell>(log[kSignalSlot] != 0 ? DelayState::Opened : expired);
}

// The threads that share a kernel. A GPU has a block of them.
struct OneThread {
  static std::uint64_t index() { return 0; }
  static std::uint64_t size() { return 1; }
  static Cell sum(Cell own) { return own; }
  static void meet() {}
};

template <class Threads>
STREAMPROOF_KERNEL_CODE void fill_cells(Cell* cells, std::uint64_t count, Cell value) {
  for (std::uint64_t i = Threads::index(); i < count; i += Threads::size()) cells[i] = value;
  Threads::meet();
}

template <class Threads>
STREAMPROOF_KERNEL_CODE Cell stamp_in(const Cell* cells, std::uint64_t count) {
  const Cell first = cells[0];
  Cell others = 0;
  for (std::uint64_t i = Threads::index(); i < count; i += Threads::size()) {
    others += cells[i] != first ? 1 : 0;
  }
  return Threads::sum(others) == 0 ? first : kTorn;
}

template <class Threads>
STREAMPROOF_KERNEL_CODE Cell digest_of(const Cell* cells, std::uint64_t count) {
  Cell digest = 0;
  for (std::uint64_t i = Threads::index(); i < count; i += Threads::size()) {
    digest += scramble(cells[i] + i);
  }
  return Threads::sum(digest);
}

template <class Threads>
STREAMPROOF_KERNEL_CODE void run_kernel(const Kernel& kernel, const Memory& memory) {
  Cell sum = 0;
  for (std::uint32_t s = 0; s < kernel.kernel_ops; ++s) {
    const KernelOp kernel_op = memory.kernel_ops[kernel.first_op + s];
    Cell* cells = (kernel_op.pinned ? memory.pinned : memory.device) + kernel_op.cell;
    switch (kernel_op.op) {
      case KernelOp::Op::Look:
      case KernelOp::Op::Read: {
        const Cell found = stamp_in<Threads>(cells, kernel_op.cells);
        if (Threads::index() == 0) memory.log[kernel_op.slot] = found;
        if (kernel_op.op == KernelOp::Op::Read) sum += found;
        break;
      }
      case KernelOp::Op::Stamp: {
        const Cell digest = Hash().add(kernel.rank).add(kernel.call).add(sum).value() >> 32;
        fill_cells<Threads>(cells, kernel_op.cells, (Cell{kernel.call} + 1) << 32 | digest);
        break;
      }
      case KernelOp::Op::Pack:
        fill_cells<Threads>(cells, kernel_op.cells, sum);
        sum = 0;
        break;
      case KernelOp::Op::Unpack: sum += digest_of<Threads>(cells, kernel_op.cells); break;
      case KernelOp::Op::Poison: fill_cells<Threads>(cells, kernel_op.cells, kPoison); break;
    }
  }
  if (Threads::index() == 0) memory.log[kernel.slot] = 1;
}

}  // namespace streamproof::replay
