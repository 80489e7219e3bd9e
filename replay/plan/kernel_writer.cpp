#include "replay/plan/kernel_writer.hpp"

namespace streamproof::replay {
namespace {

std::size_t members_of(const Message& message, const CommunicatorMap& communicator_map) {
  return communicator_map.communicators()[message.communicator].size();
}

// Whether a message's output is ever written.
bool brings_data(const Message& message) {
  using enum TransferKind;
  if (message.kind == Reduce || message.kind == Gather) return message.self == message.peer;
  return message.kind != Send && message.kind != Barrier && message.kind != Other;
}

}  // namespace

void MemoryBudget::take(std::uint64_t count, std::uint64_t bytes_each) {
  if (count > left_ / bytes_each) limit_.refuse({});
  left_ -= count * bytes_each;
}

KernelWriter::KernelWriter(const Program& program, const CellLayout& layout, Script& script,
                           MemoryBudget& budget)
    : program_(program),
      layout_(layout),
      script_(script),
      budget_(budget),
      blocks_(program.buffers.size(), Liveness::Live),
      staging_(program.streams.size()) {
  budget.take(layout.device_cells() + layout.pinned_cells(), sizeof(Cell));
  script.device_cells = layout.device_cells();
  script.pinned_cells = layout.pinned_cells();
  script.slots.resize(kControlSlots);
}

void KernelWriter::free(BufferId block, bool poisoned) {
  blocks_[block] = poisoned ? Liveness::Poisoned : Liveness::Freed;
}

std::uint32_t KernelWriter::poison() {
  const std::uint32_t kernel = begin(kNone);
  add({CellLayout::kPoisonCell, 1, 0, KernelOp::Op::Poison, true});
  return kernel;
}

std::uint32_t KernelWriter::work(CallId call) {
  const std::uint32_t kernel = begin(call);
  for (const Access& access : program_.accesses_of(call)) {
    if (access.reads()) look(access, layout_.of(access), KernelOp::Op::Read);
  }
  overwrite(call);
  return kernel;
}

std::uint32_t KernelWriter::pack(CallId call, CommunicatorMap& communicator_map) {
  const std::uint32_t kernel = begin(call);
  const auto first = static_cast<std::uint32_t>(script_.messages.size());
  std::set<const Access*> carried;
  for (const Transfer& transfer : program_.transfers_of(call)) {
    const std::optional<Message> message = communicator_map.message(script_.rank, transfer);
    if (!message) continue;
    budget_.take(1, sizeof(Message));
    script_.messages.push_back(*message);
    if (transfer.input != kNone) carried.insert(&program_.accesses[transfer.input]);
  }
  stage(program_.calls[call].stream, first, communicator_map);
  // A recorded collective on a list of tensors reads more than one input. All go with the first.
  for (const Access& access : program_.accesses_of(call)) {
    if (access.reads() && !carried.contains(&access)) {
      look(access, layout_.of(access), KernelOp::Op::Read);
    }
  }
  for (std::size_t m = first; m < script_.messages.size(); ++m) {
    const Message& message = script_.messages[m];
    pack_input(message, input_parts(message.kind, members_of(message, communicator_map)));
  }
  return kernel;
}

std::uint32_t KernelWriter::unpack(CallId call, std::uint32_t first_message,
                                   const CommunicatorMap& communicator_map) {
  const std::uint32_t kernel = begin(call);
  for (std::size_t m = first_message; m < script_.messages.size(); ++m) {
    const Message& message = script_.messages[m];
    if (brings_data(message)) {
      const std::uint64_t parts = output_parts(message.kind, members_of(message, communicator_map));
      add({message.output, parts * message.width, 0, KernelOp::Op::Unpack});
    } else if (message.kind == TransferKind::Other) {
      add({message.input, message.width, 0, KernelOp::Op::Unpack});
    }
  }
  overwrite(call);
  return kernel;
}

std::uint32_t KernelWriter::survey() {
  const std::uint32_t kernel = begin(kNone);
  for (BufferId b = 0; b < blocks_.size(); ++b) {
    if (blocks_[b] != Liveness::Live) continue;
    const Access whole{b, AccessMode::Inspect, 0, program_.buffers[b].bytes};
    look(whole, layout_.of(whole), KernelOp::Op::Look);
  }
  return kernel;
}

void KernelWriter::mark_contended() {
  struct PieceUse {
    std::optional<StreamId> stream;
    bool shared = false;
    bool written = false;
  };
  std::vector<PieceUse> uses(layout_.size());
  const auto is_access = [](const LogSlot& seen) { return seen.reads || seen.writes; };
  for (const LogSlot& seen : script_.slots) {
    if (!is_access(seen)) continue;
    const StreamId stream = program_.calls[script_.kernels[seen.kernel].call].stream;
    PieceUse& use = uses[seen.piece];
    use = {stream, use.shared || use.stream.value_or(stream) != stream, use.written || seen.writes};
  }
  script_.contended.assign(script_.kernels.size(), false);
  for (const LogSlot& seen : script_.slots) {
    if (is_access(seen) && uses[seen.piece].shared && uses[seen.piece].written) {
      script_.contended[seen.kernel] = true;
    }
  }
}

std::uint32_t KernelWriter::begin(CallId call) {
  budget_.take(1, sizeof(Kernel) + sizeof(ScriptStep) + sizeof(LogSlot) + sizeof(Cell));
  const auto index = static_cast<std::uint32_t>(script_.kernels.size());
  script_.kernels.push_back({static_cast<std::uint32_t>(script_.kernel_ops.size()), 0,
                             static_cast<std::uint32_t>(script_.slots.size()), script_.rank, call});
  script_.slots.push_back({index});
  return index;
}

void KernelWriter::add(const KernelOp& kernel_op) {
  budget_.take(1, sizeof(KernelOp));
  script_.kernel_ops.push_back(kernel_op);
  ++script_.kernels.back().kernel_ops;
}

void KernelWriter::look(const Access& access, Pieces pieces, KernelOp::Op op) {
  budget_.take(pieces.last - pieces.first, sizeof(LogSlot) + sizeof(Cell));
  const auto kernel = static_cast<std::uint32_t>(script_.kernels.size() - 1);
  for (PieceId p = pieces.first; p < pieces.last; ++p) {
    const auto slot = static_cast<std::uint32_t>(script_.slots.size());
    script_.slots.push_back(
        {kernel, p, layout_.range(access.buffer, p), op == KernelOp::Op::Read, access.writes()});
    if (blocks_[access.buffer] == Liveness::Poisoned) {
      add({CellLayout::kPoisonCell, 1, slot, op, true});
    } else {
      add({layout_[p].cell, layout_[p].cells, slot, op, layout_[p].pinned});
    }
  }
}

// Every look comes before the first write, since a call's accesses may overlap each other.
void KernelWriter::overwrite(CallId call) {
  const bool has_read = program_.calls[call].kind != CallKind::Communication;
  for (const Access& access : program_.accesses_of(call)) {
    if (access.writes() && !(has_read && access.reads())) {
      look(access, layout_.of(access), KernelOp::Op::Look);
    }
  }
  for (const Access& access : program_.accesses_of(call)) {
    if (!access.writes() || blocks_[access.buffer] == Liveness::Poisoned) continue;
    const Pieces pieces = layout_.of(access);
    for (PieceId p = pieces.first; p < pieces.last; ++p) {
      add({layout_[p].cell, layout_[p].cells, 0, KernelOp::Op::Stamp, layout_[p].pinned});
    }
  }
}

// Each part carries only the stamps of its own share of the input, so that damage reaches only
// the ranks that would get it.
void KernelWriter::pack_input(const Message& message, std::uint64_t parts) {
  if (message.asked.input == kNone) {
    return add({message.input, parts * message.width, 0, KernelOp::Op::Pack});
  }
  const Access& input = program_.accesses[message.asked.input];
  const std::int64_t bytes = input.end - input.begin;
  const auto count = static_cast<std::int64_t>(parts);
  const bool even = bytes % count == 0 && message.asked.count != Transfer::kAnyCount;
  std::optional<Pieces> previous;
  for (std::int64_t part = 0; part < count; ++part) {
    const std::int64_t from = input.begin + part * (bytes / count);
    const Pieces pieces =
        even ? layout_.overlapping({input.buffer, from, from + bytes / count}) : layout_.of(input);
    if (pieces == previous) {
      script_.kernel_ops.back().cells += message.width;
      continue;
    }
    look(input, pieces, KernelOp::Op::Read);
    add({message.input + static_cast<std::uint64_t>(part) * message.width, message.width, 0,
         KernelOp::Op::Pack});
    previous = pieces;
  }
}

void KernelWriter::stage(StreamId stream, std::uint32_t first_message,
                         const CommunicatorMap& communicator_map) {
  const std::span messages = std::span(script_.messages).subspan(first_message);
  std::uint64_t cells = 0;
  for (Message& message : messages) {
    message.input = cells;
    cells += input_parts(message.kind, members_of(message, communicator_map)) * message.width;
    message.output = cells;
    cells += output_parts(message.kind, members_of(message, communicator_map)) * message.width;
  }
  Staging& staging = staging_[stream];
  if (cells > staging.cells) {
    budget_.take(cells, sizeof(Cell));
    staging = {script_.device_cells, cells};
    script_.device_cells += cells;
  }
  for (Message& message : messages) {
    message.input += staging.cell;
    message.output += staging.cell;
  }
}

}  // namespace streamproof::replay
