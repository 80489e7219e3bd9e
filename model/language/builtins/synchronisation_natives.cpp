#include <array>

#include "model/language/builtins/arguments.hpp"

namespace streamproof::spec {
namespace {

EventId latest_record(const Machine& machine, const Value& event) {
  const Value& record = machine.heap.items(event)[0];
  return record.type == Type::Record ? record.id : kNone;
}

Value current_stream(Machine& machine, const Arguments& /*args*/) {
  return Value::stream(machine.state.stream);
}

Value wait_stream(Machine& machine, const Arguments& args) {
  const StreamId waiter = args.stream(0);
  machine.emit().wait_stream(waiter, args.stream(1));
  return Value::none();
}

Value make_event(Machine& machine, const Arguments& /*args*/) {
  return machine.heap.make(Type::Event, std::array{Value::none()});
}

Value record(Machine& machine, const Arguments& args) {
  const Value& event = args.get(0, Type::Event);
  const Value latest =
      machine.emit_record(args[1].is_absent() ? machine.state.stream : args.stream(1), false);
  machine.heap.items(event)[0] = latest;
  return Value::none();
}

Value record_event(Machine& machine, const Arguments& args) {
  return machine.heap.make(Type::Event, std::array{machine.emit_record(args.stream(0), false)});
}

Value wait_event(Machine& machine, const Arguments& args) {
  const StreamId waiter = args.stream(0);
  machine.emit().wait_event(waiter, latest_record(machine, args.get(1, Type::Event)));
  return Value::none();
}

Value synchronize_one(Machine& machine, const Arguments& args) {
  if (args[0].type == Type::Event) {
    machine.emit().sync_event(latest_record(machine, args[0]));
  } else if (args[0].type == Type::Stream) {
    machine.emit().sync_stream(args.stream(0));
  } else {
    args.fail_type(0, "a stream or an event");
  }
  return Value::none();
}

Value synchronize_device(Machine& machine, const Arguments& /*args*/) {
  machine.emit().sync_device();
  return Value::none();
}

Value wait(Machine& machine, const Arguments& args) {
  const Value& handle = args.get(0, Type::Handle);
  const std::span<const Value> items = machine.heap.items(handle);
  machine.emit().wait_event(machine.state.stream, items[kHandleRecord].id);
  if (items[kHandleBlocksHost].a != 0)
    machine.emit().sync_stream(machine.state.stream).implicit = true;
  for (const Value& held : items.subspan(kHandleFirstHeld)) {
    const std::span<Value> block = machine.heap.items(held);
    if (--block[kBlockHolders].a > 0 || block[kBlockState].a != kFreedButHeld) continue;
    block[kBlockState].a = kReleased;
    machine.emit().release(block[kBlockAllocation].id);
  }
  machine.heap.resize(handle, kHandleFirstHeld);
  return Value::none();
}

}  // namespace

std::vector<Native> synchronisation_natives() {
  constexpr Native::Role kWork = Native::Role::Work;
  return {{"current_stream()", Native::Role::Effect, current_stream},
          {"Event()", Native::Role::Effect, make_event},
          {"synchronize()", kWork, synchronize_device},
          {".wait_stream(stream)", kWork, wait_stream},
          {".record(stream=)", kWork, record},
          {".record_event()", kWork, record_event},
          {".wait_event(event)", kWork, wait_event},
          {".synchronize()", kWork, synchronize_one},
          {".wait()", kWork, wait}};
}

}  // namespace streamproof::spec
