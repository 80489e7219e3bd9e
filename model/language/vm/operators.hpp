// Python's operators. Arithmetic is in arithmetic.cpp and the rest in comparison.cpp.
#pragma once

#include "model/language/vm/vm.hpp"

namespace streamproof::spec {

Value arithmetic(Vm& vm, Operator op, Value left, Value right);
Value augment(Vm& vm, Operator op, Value left, Value right);  // changes a list in place
Value apply_sign(Operator sign, Value value);

bool compare(Vm& vm, Operator op, const Value& left, const Value& right);
bool is_true(const Vm& vm, const Value& value);

// A spec has no data, so nothing can follow from what `item()` gave.
[[noreturn]] void fail_opaque();

}  // namespace streamproof::spec
