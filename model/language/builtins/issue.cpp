#include "model/language/builtins/issue.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/core.h>

#include "model/language/builtins/groups.hpp"
#include "model/language/vm/display.hpp"
#include "model/schedule/transfer_rules.hpp"

namespace streamproof::spec {
namespace {

Value make_handle(Machine& machine, bool asynchronous, bool blocks_host) {
  if (!asynchronous) return Value::none();
  return machine.heap.make(Type::Handle, std::array{Value::none(), Value::boolean(blocks_host)});
}

void emit_members(Machine& machine, std::span<const Member> members, StreamId stream, bool batch) {
  Call& call = machine.emit_work(CallKind::Communication, stream, 0);
  call.batch = batch;
  for (const Member& member : members) {
    call.duration = std::max(call.duration, member.duration);
    Transfer transfer = member.transfer;
    if (member.in_place) {
      transfer.input = transfer.output = machine.add_access(member.input, AccessMode::Update);
    } else {
      transfer.input = machine.add_access(member.input, AccessMode::Read);
      transfer.output = machine.add_access(member.output, AccessMode::Write);
    }
    machine.builder().add_transfer(transfer);
  }
}

// A block that is used twice is held twice, and let go twice.
void hold(Machine& machine, const Value& handle, const Value& view) {
  if (view.type != Type::BlockView) return;
  ++machine.heap.items(view)[kBlockHolders].a;
  machine.heap.push(handle, view);
}

void launch(Machine& machine, std::span<const Member> members, GroupId group, StreamId stream,
            const Value& handle, bool batch) {
  if (handle.is_absent()) {
    if (!members.empty()) emit_members(machine, members, stream, batch);
    return;
  }
  const StreamId own = stream_of_group(machine, group);
  machine.emit().wait_stream(own, stream).implicit = true;
  if (!members.empty()) emit_members(machine, members, own, batch);
  const Value record = machine.emit_record(own, true);
  machine.heap.items(handle)[kHandleRecord] = record;
  for (const Member& member : members) {
    hold(machine, handle, member.input);
    hold(machine, handle, member.output);
  }
}

void join_batch(Machine& machine, const Member& member, bool asynchronous) {
  Batch& batch = machine.state.batch;
  if (asynchronous) {
    fail("a member of a batch cannot have `async_op`",
         "write `with batch(async_op=True) as handle:`");
  }
  if (batch.group != kNone && batch.group != member.transfer.group) {
    const auto name = [&](GroupId id) {
      return machine.symbols.name(machine.program.groups[id].name);
    };
    fail(fmt::format("a batch is on one group, but this is on `{}` and an earlier member on `{}`",
                     name(member.transfer.group), name(batch.group)),
         "give each group a batch of its own");
  }
  batch.group = member.transfer.group;
  machine.charge(16);
  if (!is_dropped(member.transfer)) batch.members.push_back(member);
}

struct Use {
  Access range;
  const Member* member;
  const Value* view;
};

[[noreturn]] void fail_conflict(Machine& machine, Use earlier, Use later) {
  if (later.member < earlier.member) std::swap(earlier, later);
  machine.spec.source.fail(
      machine.spec.code.statement_offsets[later.member->transfer.statement],
      fmt::format("this member of the batch {} `{}`, while the `{}` on line {} {} `{}`",
                  later.range.writes() ? "writes" : "reads", brief(machine, *later.view),
                  to_string(earlier.member->transfer.kind),
                  machine.symbols.statement(earlier.member->transfer.statement).line,
                  earlier.range.writes() ? "writes" : "reads", brief(machine, *earlier.view)),
      "the members of a batch run in no order; use two batches, or separate buffers");
}

// Once the writes are sorted and known to be apart, a read has few of them to meet.
void reject_conflicts(Machine& machine, const std::vector<Member>& members) {
  std::vector<Use> writes;
  for (const Member& member : members) {
    if (member.output.elements() == 0) continue;
    writes.push_back(
        {machine.access_to(member.output, AccessMode::Write), &member, &member.output});
  }
  const auto start = [](const Access& range) { return std::pair(range.buffer, range.begin); };
  std::stable_sort(writes.begin(), writes.end(),
                   [&](const Use& a, const Use& b) { return start(a.range) < start(b.range); });
  for (std::size_t i = 1; i < writes.size(); ++i) {
    if (writes[i - 1].range.overlaps(writes[i].range))
      fail_conflict(machine, writes[i - 1], writes[i]);
  }
  for (const Member& member : members) {
    if (member.input.elements() == 0) continue;
    const Use read{machine.access_to(member.input, AccessMode::Read), &member, &member.input};
    auto write = std::partition_point(writes.begin(), writes.end(), [&](const Use& use) {
      return std::pair(use.range.buffer, use.range.end) <= start(read.range);
    });
    for (; write != writes.end() && write->range.overlaps(read.range); ++write) {
      if (write->member != &member) fail_conflict(machine, *write, read);
    }
  }
}

}  // namespace

Value issue(Machine& machine, const Member& member, bool asynchronous) {
  if (machine.state.batch.open) {
    join_batch(machine, member, asynchronous);
    return Value::none();
  }
  const bool is_barrier = member.transfer.kind == TransferKind::Barrier;
  const Value handle = make_handle(machine, asynchronous, is_barrier);
  launch(machine, {&member, is_dropped(member.transfer) ? 0U : 1U}, member.transfer.group,
         machine.state.stream, handle, false);
  if (is_barrier && !asynchronous) machine.emit().sync_stream(machine.state.stream).implicit = true;
  return handle;
}

Value open_batch(Machine& machine, bool asynchronous) {
  Batch& batch = machine.state.batch;
  if (batch.open) fail("a batch cannot stand inside another", "remove the inner `with batch():`");
  batch = {true, machine.state.stream, kNone, make_handle(machine, asynchronous, false)};
  return batch.handle;
}

void close_batch(Machine& machine) {
  const Batch batch = std::exchange(machine.state.batch, {});
  reject_conflicts(machine, batch.members);
  machine.operation = machine.intern("batch");
  launch(machine, batch.members, batch.group == kNone ? 0 : batch.group, batch.stream, batch.handle,
         true);
}

}  // namespace streamproof::spec
