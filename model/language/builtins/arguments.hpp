// The arguments of a call to a built-in, by the index of their parameter in its signature.
#pragma once

#include "model/language/builtins/natives.hpp"
#include "model/language/vm/vm.hpp"

namespace streamproof::spec {

class NativeArgs {
 public:
  NativeArgs(const Vm& vm, const Signature& signature, const CallExpr& site, const Binding& binding,
             const Value* values)
      : vm_(vm), signature_(signature), site_(site), binding_(binding.data()), values_(values) {}

  // Unbound if it was left out.
  const Value& operator[](std::size_t parameter) const {
    static constexpr Value kLeftOut;
    return binding_[parameter] == kNone ? kLeftOut : values_[binding_[parameter]];
  }
  std::span<const Value> positional() const { return {values_, site_.positional}; }
  const CallExpr& site() const { return site_; }
  const std::string& name() const { return signature_.name; }

  // These check the type.
  const Value& get(std::size_t parameter, Type type) const {
    const Value& value = (*this)[parameter];
    if (value.type != type) fail_type(parameter, describe(type));
    return value;
  }
  const Value& view(std::size_t parameter) const {
    const Value& value = (*this)[parameter];
    if (!value.is_view()) fail_type(parameter, "a buffer");
    return value;
  }
  StreamId stream(std::size_t parameter) const { return get(parameter, Type::Stream).id; }
  std::int64_t integer(std::size_t parameter) const {
    if (!(*this)[parameter].is_integer()) fail_type(parameter, "an integer");
    return (*this)[parameter].a;
  }
  bool flag(std::size_t parameter) const {
    const Value& value = (*this)[parameter];
    if (!value.is_absent() && !value.is_integer()) fail_type(parameter, "`True` or `False`");
    return value.a != 0;
  }
  // `world` if it was left out.
  const Value& group(std::size_t parameter) const {
    static constexpr Value kWorld = Value::group(0);
    return (*this)[parameter].is_absent() ? kWorld : get(parameter, Type::Group);
  }
  Nanoseconds time(std::size_t parameter, Nanoseconds otherwise) const {
    const Value& value = (*this)[parameter];
    if (value.is_absent()) return otherwise;
    if (!value.is_time() || value.a < 0) fail_time(parameter);
    return value.a;
  }

  // These point at the argument.
  [[noreturn]] void fail(std::size_t parameter, const std::string& message,
                         std::string help = {}) const;
  [[noreturn]] void fail_type(std::size_t parameter, std::string_view wanted) const;

 private:
  [[noreturn]] void fail_time(std::size_t parameter) const;

  const Vm& vm_;
  const Signature& signature_;
  const CallExpr& site_;
  const std::uint32_t* binding_;
  const Value* values_;
};

// One of the dtypes that a spec may use. Errors have no location.
DType spec_dtype(std::string_view name);
std::int64_t checked_bytes(std::int64_t elements, DType dtype);

}  // namespace streamproof::spec
