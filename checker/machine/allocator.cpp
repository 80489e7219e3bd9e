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
    if (call.kind == CallKind::Allocate)
      blocks[call.block()].owner = program.original_of(call.stream);
    if (call.kind == CallKind::RecordStream)
      marks[call.block()].push_back(program.original_of(call.stream));
    if (call.kind == CallKind::Free) blocks[call.block()].free = id;
    if (!call.releases()) continue;
    Allocator::BlockLifetime& block = blocks[call.block()];
    block.release = id;
    for (const StreamId stream : marks[call.block()]) {
      if (program.has_threads()) {
        if (stream != block.owner) block.marks.push_back(stream);
        continue;
      }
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

// The machine's threads do not wait for the allocator. Real ones get a block only after its
// release, and so after all that the thread which used it and the one which released it had done by
// then.
bool Allocator::is_kept_apart(TaskId earlier, const BlockLifetime& freed, TaskId later,
                              CallId allocation) const {
  const Task& user = queues_->tasks()[earlier];
  const Program& program = queues_->schedule().program_of(user.rank);
  if (!program.has_threads()) return false;
  const StreamId stream = program.original_of(program.calls[queues_->tasks()[later].call].stream);
  if (stream == program.original_of(program.calls[user.call].stream)) return true;
  bool owner_waits = false;
  for (std::size_t s = 0; s < program.streams.size(); ++s) {
    const Stream& share = program.streams[s];
    if (share.host != program.host_of(program.calls[user.call]) &&
        share.host != program.host_of(program.calls[freed.release])) {
      continue;
    }
    const bool holds =
        share.is_host() || std::ranges::count(freed.marks, program.original_of(s)) > 0;
    if (!holds && program.original_of(s) != freed.owner) continue;
    const TaskId tail = queues_->tail_before(user.rank, s, freed.release);
    if (tail == kNone || !queues_->depends_on(tail, earlier)) continue;
    if (holds) return true;
    owner_waits = true;
  }
  if (!owner_waits) return false;
  const TaskId given =
      queues_->tail_before(user.rank, program.calls[allocation].stream, allocation);
  return given == kNone || stream == freed.owner || queues_->depends_on(later, given);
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
          block(user.rank, fresh.buffer).owner == freed.owner &&
          !is_kept_apart(earlier, freed, later, allocation)) {
        return Reuse{&old, &fresh};
      }
    }
  }
  return std::nullopt;
}

}  // namespace streamproof::explorer
