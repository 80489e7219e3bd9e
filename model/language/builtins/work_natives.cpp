#include <array>

#include <fmt/core.h>

#include "model/language/builtins/groups.hpp"
#include "model/language/vm/display.hpp"
#include "model/language/vm/sequences.hpp"

namespace streamproof::spec {
namespace {

// Adds the accesses of one argument of `kernel` or `host`.
struct Operands {
  Vm& vm;
  const NativeArgs& args;
  std::size_t parameter;
  AccessMode mode;
  bool on_host;

  void add(const Value& value, std::size_t depth = 0) const {
    if (value.is_view()) {
      if (on_host && !value.pinned) {
        args.fail(
            parameter,
            fmt::format("the host cannot touch `{}`, which is device memory", brief(vm, value)),
            "copy it to a buffer with `memory: pinned`, or use `kernel`");
      }
      vm.add_access(value, mode);
      return;
    }
    if (!value.is_sequence() && value.type != Type::Iterator) {
      if (depth == 0) args.fail_type(parameter, "a buffer or a list of buffers");
      args.fail(parameter, fmt::format("this list holds {}, and must hold only buffers",
                                       describe(value.type)));
    }
    vm.limits.nesting.enforce(depth + 1);
    Value item;
    for (std::int64_t position = 0; next_item(vm, value, position, item);) {
      vm.charge(4);
      add(item, depth + 1);
    }
  }
};

Nanoseconds time_of(const Vm& vm, const NativeArgs& args, std::size_t parameter) {
  return args.time(parameter, vm.instance.timing.kernel);
}

template <bool kOnHost>
Value kernel(Vm& vm, const NativeArgs& args) {
  const Value& name = args.get(0, Type::String);
  Call& call = vm.emit_work(CallKind::Kernel, kOnHost ? vm.program.host : vm.state.stream,
                            time_of(vm, args, 5));
  call.name = name.id;
  call.pattern = name.a;
  constexpr std::array kModes{AccessMode::Read, AccessMode::Write, AccessMode::Update,
                              AccessMode::Add};
  for (std::size_t i = 1; i <= kModes.size(); ++i) {
    if (!args[i].is_absent()) Operands{vm, args, i, kModes[i - 1], kOnHost}.add(args[i]);
  }
  return Value::none();
}

void wait_for_current_stream(Vm& vm) {
  vm.emit().sync_stream(vm.state.stream).implicit = true;
}

void move_elements(Vm& vm, const NativeArgs& args, CallKind kind, Nanoseconds time) {
  const Value& to = args.view(0);
  const Value& from = args.view(1);
  if (to.elements() != from.elements()) {
    args.fail(1,
              fmt::format("`{}` needs equal lengths, but `{}` has {} and `{}` has {}", args.name(),
                          brief(vm, to), to.elements(), brief(vm, from), from.elements()),
              "slice the longer one");
  }
  vm.emit_work(kind, to.pinned && from.pinned ? vm.program.host : vm.state.stream, time);
  vm.add_access(from, AccessMode::Read);
  vm.add_access(to, kind == CallKind::Copy ? AccessMode::Write : AccessMode::Add);
}

Value copy(Vm& vm, const NativeArgs& args) {
  move_elements(vm, args, CallKind::Copy, time_of(vm, args, 3));
  if (!args.flag(2) && args[0].pinned != args[1].pinned) wait_for_current_stream(vm);
  return args[0];
}

Value add(Vm& vm, const NativeArgs& args) {
  move_elements(vm, args, CallKind::Accumulate, time_of(vm, args, 2));
  return args[0];
}

void touch(Vm& vm, const NativeArgs& args, CallKind kind, AccessMode mode) {
  const Value& view = args.view(0);
  vm.emit_work(kind, view.pinned ? vm.program.host : vm.state.stream, time_of(vm, args, 1));
  vm.add_access(view, mode);
}

Value zero(Vm& vm, const NativeArgs& args) {
  touch(vm, args, CallKind::Zero, AccessMode::Write);
  return args[0];
}

Value item(Vm& vm, const NativeArgs& args) {
  touch(vm, args, CallKind::Item, AccessMode::Read);
  if (!args[0].pinned) wait_for_current_stream(vm);
  return Value::of(Type::Opaque);
}

Value assert_sum(Vm& vm, const NativeArgs& args) {
  const Value& view = args.view(0);
  const GroupId group = use_group(vm, args.group(2));
  vm.emit().assert_sum(group);
  if (args[1].type == Type::String) {
    vm.builder().add_sum_name(args[1].id);
  } else if (args[1].is_sequence() || args[1].type == Type::Iterator) {
    Value name;
    for (std::int64_t position = 0; next_item(vm, args[1], position, name);) {
      if (name.type != Type::String) {
        args.fail(1, fmt::format("this list holds {}, and must hold the names of kernels",
                                 describe(name.type)));
      }
      vm.charge(2);
      vm.builder().add_sum_name(name.id);
    }
  } else {
    args.fail_type(1, "a list of names");
  }
  vm.add_access(view, AccessMode::Inspect);
  return Value::none();
}

}  // namespace

std::vector<Native> work_natives() {
  constexpr Native::Role kWork = Native::Role::Work;
  return {{"kernel(name, *, reads=, writes=, updates=, adds=, time=)", kWork, kernel<false>},
          {"host(name, *, reads=, writes=, updates=, adds=, time=)", kWork, kernel<true>},
          {".copy_(src, non_blocking=, *, time=)", kWork, copy},
          {".add_(src|other, *, time=)", kWork, add},
          {".zero_(*, time=)", kWork, zero},
          {".item(*, time=)", kWork, item},
          {"assert_sum(x, names, group=)", Native::Role::Effect, assert_sum}};
}

}  // namespace streamproof::spec
