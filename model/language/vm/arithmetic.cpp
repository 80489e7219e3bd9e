#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "model/language/vm/operators.hpp"
#include "model/language/vm/sequences.hpp"

namespace streamproof::spec {
namespace {

[[noreturn]] void fail_overflow() {
  fail("the result does not fit in 64 bits");
}

[[noreturn]] void fail_operands(Operator op, const Value& left, const Value& right) {
  if (left.type == Type::Opaque || right.type == Type::Opaque) fail_opaque();
  std::string help;
  if (left.is_view() || right.is_view()) {
    help = "buffers have no arithmetic: use `x.add_(y)` or `kernel(...)`, and `len(x)` for a size";
  } else if (left.type == Type::String && (op == Operator::Add || op == Operator::Modulo)) {
    help = "use an f-string: `f\"step{i}\"`";
  } else if ((left.type == Type::Duration && right.is_number()) ||
             (right.type == Type::Duration && left.is_number())) {
    help = "give the number a unit, as in `2ms`";
  }
  fail(fmt::format("cannot apply `{}` to {} and {}", to_string(op), describe(left.type),
                   describe(right.type)),
       help);
}

Value float_arithmetic(Operator op, double a, double b) {
  switch (op) {
    case Operator::Add: return Value::real(a + b);
    case Operator::Subtract: return Value::real(a - b);
    case Operator::Multiply: return Value::real(a * b);
    default: break;
  }
  if (b == 0) fail("division by zero");
  if (op == Operator::Divide) return Value::real(a / b);
  // The remainder is exact and takes the divisor's sign; the quotient follows from it.
  const double truncated = std::fmod(a, b);
  const bool wraps = truncated != 0 && (truncated < 0) != (b < 0);
  if (op == Operator::Modulo)
    return Value::real(wraps ? truncated + b : std::copysign(truncated, b));
  const double quotient = (a - truncated) / b - (wraps ? 1 : 0);
  if (quotient == 0) return Value::real(std::copysign(0.0, a / b));
  const double whole = std::floor(quotient);
  return Value::real(quotient - whole > 0.5 ? whole + 1 : whole);
}

std::int64_t integer_arithmetic(Operator op, std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  if (op < Operator::Divide) {
    const bool overflow = op == Operator::Add        ? __builtin_add_overflow(a, b, &result)
                          : op == Operator::Subtract ? __builtin_sub_overflow(a, b, &result)
                                                     : __builtin_mul_overflow(a, b, &result);
    if (overflow) fail_overflow();
    return result;
  }
  if (b == 0) fail("division by zero");
  if (b == -1) return op == Operator::Modulo ? 0 : integer_arithmetic(Operator::Subtract, 0, a);
  const bool wraps = a % b != 0 && (a < 0) != (b < 0);
  return op == Operator::Modulo ? a % b + (wraps ? b : 0) : a / b - (wraps ? 1 : 0);
}

Value rounded_duration(const Value& nanoseconds) {
  if (!(std::abs(nanoseconds.number()) < 9e18)) fail_overflow();
  return Value::duration(std::llround(nanoseconds.number()));
}

Value duration_arithmetic(Operator op, Value left, Value right) {
  if (op == Operator::Multiply && left.is_number()) std::swap(left, right);
  const bool scales = op >= Operator::Multiply && op <= Operator::FloorDivide;
  if (scales && left.type == Type::Duration && right.is_number()) {
    if (op != Operator::Divide && right.is_integer()) {
      return Value::duration(integer_arithmetic(op, left.a, right.a));
    }
    return rounded_duration(float_arithmetic(op, left.number(), right.number()));
  }
  if (!left.is_time() || !right.is_time() || op == Operator::Multiply)
    fail_operands(op, left, right);
  if (op == Operator::Divide) return float_arithmetic(op, left.number(), right.number());
  const std::int64_t result = integer_arithmetic(op, left.a, right.a);
  return op == Operator::FloorDivide ? Value::integer(result) : Value::duration(result);
}

std::uint64_t repeated_size(std::uint64_t size, std::int64_t times) {
  std::uint64_t total = 0;
  if (times <= 0) return 0;
  return __builtin_mul_overflow(size, times, &total) ? UINT64_MAX : total;
}

// The pattern goes through the same operation as the text.
Value string_arithmetic(Vm& vm, Operator op, const Value& left, const Value& right) {
  const auto apply = [&](NameId first, NameId second) {
    const std::string_view text = vm.symbols.name(first);
    if (op == Operator::Add) return vm.intern(std::string(text).append(vm.symbols.name(second)));
    const std::uint64_t size = repeated_size(text.size(), right.a);
    vm.check_string(size);
    std::string repeated(text);
    while (repeated.size() < size) repeated += repeated;
    return vm.intern(std::string_view(repeated).substr(0, size));
  };
  const NameId text = apply(left.id, right.id);
  const bool plain = left.a == left.id && (op != Operator::Add || right.a == right.id);
  return Value::of(Type::String, text, plain ? text : apply(left.a, right.a));
}

// Fills `result` with the items of `pattern`, which may be the same list, over and over.
Value repeat_into(Vm& vm, const Value& result, const Value& pattern, std::int64_t times) {
  const std::size_t period = vm.heap.size(pattern);
  const std::uint64_t size = repeated_size(period, times);
  vm.check_list(size);
  vm.charge_items(size);
  vm.heap.resize(result, size);
  const Value* from = vm.heap.items(pattern).data();
  const std::span<Value> to = vm.heap.items(result);
  for (std::size_t i = 0; i < size; ++i) to[i] = i < period ? from[i] : to[i - period];
  return result;
}

Value extend(Vm& vm, const Value& list, const Value& more) {
  const std::size_t before = vm.heap.size(list);
  const std::size_t added = vm.heap.size(more);
  vm.check_list(before + added);
  vm.charge_items(added);
  vm.heap.resize(list, before + added);
  std::copy_n(vm.heap.items(more).data(), added, vm.heap.items(list).data() + before);
  return list;
}

}  // namespace

Value arithmetic(Vm& vm, Operator op, Value left, Value right) {
  if (left.is_integer() && right.is_integer() && op != Operator::Divide) {
    return Value::integer(integer_arithmetic(op, left.a, right.a));
  }
  if (left.is_number() && right.is_number()) {
    if (op > Operator::Divide) vm.charge(32);  // fmod loops over the exponents' difference
    return float_arithmetic(op, left.number(), right.number());
  }
  if (left.type == Type::Duration || right.type == Type::Duration) {
    return duration_arithmetic(op, left, right);
  }
  if (op == Operator::Multiply && left.is_integer() &&
      (right.is_sequence() || right.type == Type::String)) {
    std::swap(left, right);
  }
  const bool joins = op == Operator::Add && left.type == right.type;
  const bool repeats = op == Operator::Multiply && right.is_integer();
  if (left.type == Type::String && (joins || repeats))
    return string_arithmetic(vm, op, left, right);
  if (!left.is_sequence() || !(joins || repeats)) fail_operands(op, left, right);
  const Value result = vm.heap.make(left.type, 0);
  if (repeats) return repeat_into(vm, result, left, right.a);
  return extend(vm, extend(vm, result, left), right);
}

Value augment(Vm& vm, Operator op, Value left, Value right) {
  if (left.type == Type::List && op == Operator::Add && !right.is_view()) {
    return extend(vm, left, right.is_sequence() ? right : gather(vm, right, Type::Tuple));
  }
  if (left.type == Type::List && op == Operator::Multiply && right.is_integer()) {
    return repeat_into(vm, left, left, right.a);
  }
  return arithmetic(vm, op, left, right);
}

Value apply_sign(Operator sign, Value value) {
  if (value.type == Type::Opaque) fail_opaque();
  if (value.type == Type::Float)
    return sign == Operator::Add ? value : Value::real(-value.number());
  if (!value.is_integer() && value.type != Type::Duration) {
    fail(fmt::format("cannot apply `{}` to {}", to_string(sign), describe(value.type)));
  }
  const std::int64_t result = integer_arithmetic(sign, 0, value.a);
  return value.is_integer() ? Value::integer(result) : Value::duration(result);
}

}  // namespace streamproof::spec
