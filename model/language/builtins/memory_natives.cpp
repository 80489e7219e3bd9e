#include <array>

#include <fmt/core.h>

#include "model/language/builtins/arguments.hpp"
#include "model/language/vm/display.hpp"

namespace streamproof::spec {
namespace {

// The variable that the block goes to, here or where a function returns it.
NameId block_name(Machine& machine, const Site& site) {
  if (site.target != kNone) return site.target;
  const Code& code = machine.spec.code;
  std::uint32_t next = machine.state.pc;
  const std::vector<Activation>& calls = machine.state.activations;
  for (auto call = calls.rbegin(); call != calls.rend() && code.instructions[next].op == Op::Return;
       ++call) {
    machine.charge(1);
    next = call->return_pc;
    const NameId target = code.sites[code.instructions[next - 1].a].target;
    if (target != kNone) return target;
  }
  return machine.intern("block");
}

Value empty(Machine& machine, const Arguments& args) {
  const std::int64_t elements = args.integer(0);
  const DType dtype =
      args[1].is_absent() ? DType::F32 : spec_dtype(machine.text(args.get(1, Type::String)));
  const std::int64_t bytes = checked_bytes(elements, dtype);
  const Buffer block{block_name(machine, args.site()), kNone, bytes, dtype};
  const BufferId id = machine.emit().allocate(machine.state.stream, block);

  const Value allocation{Type::Allocation, dtype, false, false, id, bytes, machine.state.stream};
  Value view = machine.heap.make(Type::BlockView,
                                 std::array{allocation, Value::integer(kLive), Value::integer(0)});
  view.dtype = dtype;
  view.b = elements;
  return view;
}

// The batch is issued at the end of its block, so the free would come before it.
void reject_use_by_open_batch(Machine& machine, const Arguments& args) {
  machine.charge(machine.state.batch.members.size());
  const auto is_block = [&](const Value& view) {
    return view.type == Type::BlockView && view.id == args[0].id;
  };
  for (const Member& member : machine.state.batch.members) {
    if (!is_block(member.input) && !is_block(member.output)) continue;
    args.fail(0,
              fmt::format("`{}` is freed inside the batch that uses it", brief(machine, args[0])),
              "free it after the `with batch():` block");
  }
}

Value free_block(Machine& machine, const Arguments& args) {
  const Value& view = args.view(0);
  if (view.type != Type::BlockView) {
    args.fail(0,
              fmt::format("`{}` is a declared buffer, and cannot be freed", brief(machine, view)),
              "only a block from `empty` can");
  }
  const std::span<Value> block = machine.heap.items(view);
  if (block[kBlockState].a != kLive) {
    args.fail(0, fmt::format("`{}` is freed a second time", brief(machine, view)),
              "`free` stands for the last reference going, so keep only the last one");
  }
  reject_use_by_open_batch(machine, args);
  const bool held = !args.flag(1) && block[kBlockHolders].a > 0;
  block[kBlockState].a = held ? kFreedButHeld : kReleased;
  machine.emit().free(block[kBlockAllocation].id).held = held;
  return Value::none();
}

Value record_stream(Machine& machine, const Arguments& args) {
  const BufferId buffer = machine.access_to(args.view(0), AccessMode::Read).buffer;
  machine.emit().record_stream(buffer, args.stream(1));
  return Value::none();
}

}  // namespace

std::vector<Native> memory_natives() {
  constexpr Native::Role kEffect = Native::Role::Effect;
  return {{"empty(n|size, dtype=)", kEffect, empty},
          {"free(x, now=)", kEffect, free_block},
          {".record_stream(stream)", kEffect, record_stream}};
}

}  // namespace streamproof::spec
