// Python's operators. Arithmetic is in arithmetic.cpp and the rest in comparison.cpp.
#pragma once

#include "model/language/vm/machine.hpp"

namespace streamproof::spec {

Value arithmetic(Machine& machine, Operator op, Value left, Value right);
Value augment(Machine& machine, Operator op, Value left, Value right);  // changes a list in place
Value apply_sign(Operator sign, Value value);

bool compare(Machine& machine, Operator op, const Value& left, const Value& right);
bool is_true(const Machine& machine, const Value& value);

// A spec has no data, so nothing can follow from what `item()` gave.
[[noreturn]] void fail_opaque();

}  // namespace streamproof::spec
