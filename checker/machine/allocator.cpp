#include "checker/machine/allocator.hpp"

#include <algorithm>

namespace streamproof::explorer {
namespace {

std::vector<Allocator::BlockLifetime> blocks_of(const Queues& queues, RankId rank) {
  const Program& program = queues.schedule().program_of(rank);
  std::vector<Allocator::BlockLifetime> blocks(program.buffers.size());
  std::vector<std::vector<StreamId>> marks(program.buffers.size());
  for (CallId id = 0; id < program.calls.size(); ++id) {
    const Call& call = program.calls[id];
    if (call.kind == CallKind::Allocate) blocks[call.block()].owner = call.stream;
    if (call.kind == CallKind::RecordStream) marks[call.block()].push_back(call.stream);
    if (call.kind == CallKind::Free) blocks[call.block()].free = id;
    if (!call.releases()) continue;
    Allocator::BlockLifetime& block = blocks[call.block()];
    block.release = id;
    for (const StreamId stream : marks[call.block()]) {
      const TaskId tail = queues.tail_before(rank, stream, id);
      if (stream != block.owner && tail != kNone) block.tails.push_back(tail);
    }
  }
  return blocks;
}

}  // namespace

Allocator::Allocator(const Queues& queues) : queues_(&queues) {
  for (const RankId rank : queues.symmetry().representatives()) {
    blocks_.push_back(blocks_of(queues, rank));
  }
}

const Access* Allocator::use_of_freed(TaskId task) const {
  const Task& user = queues_->tasks()[task];
  for (const Access& access : queues_->accesses(task)) {
    if (block(user.rank, access.buffer).free < user.call) return &access;
  }
  return nullptr;
}

std::optional<Reuse> Allocator::reuse(const Machine& machine, TaskId earlier, TaskId later) const {
  const Task& user = queues_->tasks()[earlier];
  const std::vector<Buffer>& buffers = queues_->schedule().program_of(user.rank).buffers;
  for (const Access& old : queues_->accesses(earlier)) {
    const BlockLifetime& freed = block(user.rank, old.buffer);
    if (freed.release == kNone || freed.free < user.call) continue;
    const auto ended = [&](TaskId tail) { return machine.ended(tail); };
    if (!std::all_of(freed.tails.begin(), freed.tails.end(), ended)) continue;
    for (const Access& fresh : queues_->accesses(later)) {
      const CallId allocation = buffers[fresh.buffer].allocation;
      if (allocation != kNone && allocation > freed.release &&
          block(user.rank, fresh.buffer).owner == freed.owner) {
        return Reuse{&old, &fresh};
      }
    }
  }
  return std::nullopt;
}

}  // namespace streamproof::explorer
