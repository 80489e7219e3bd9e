#include "model/language/builtins/arguments.hpp"

#include <fmt/core.h>

#include "model/language/syntax/words.hpp"
#include "model/language/vm/display.hpp"
#include "model/language/vm/operators.hpp"

namespace streamproof::spec {

void NativeArgs::fail(std::size_t parameter, const std::string& message, std::string help) const {
  const std::uint32_t argument = binding_[parameter];
  vm_.spec.source.fail(argument == kNone ? site_.offset : site_.arguments[argument].offset, message,
                       std::move(help));
}

void NativeArgs::fail_type(std::size_t parameter, std::string_view wanted) const {
  const Value& value = (*this)[parameter];
  if (value.type == Type::Opaque) fail_opaque();
  const bool is_object = signature_.method && parameter == 0;
  std::string help;
  if (value.type == Type::List && wanted == "a buffer") {
    help = "pick one with `[i]`; a buffer with `copies` is a list of buffers";
  } else if (value.type == Type::Float && wanted == "an integer") {
    help = "divide with `//`";
  } else if (value.type == Type::String && is_one_of(wanted, {"a buffer", "a stream", "a group"})) {
    help = "write its name without quotes";
  } else if (is_object && name() == "wait") {
    help = value.type == Type::None ? "only a call with `async_op=True` gives a handle"
                                    : "write `s.wait_event(e)` or `s.wait_stream(other)`";
  } else if (is_object && name() == "record" && value.type == Type::Stream) {
    help = "write `e = s.record_event()`";
  } else if (name() == "wait_event" && value.type == Type::Stream) {
    help = "to wait for a stream, use `wait_stream`";
  } else if (name() == "wait_stream" && value.type == Type::Event) {
    help = "to wait for an event, use `wait_event`";
  } else if (value.is_view() && name() == "size") {
    help = "write `len(x)`";
  }
  fail(parameter,
       is_object
           ? fmt::format("`{}` belongs to {}, not to {}", name(), wanted, describe(value.type))
           : fmt::format("`{}` of `{}` must be {}, not {}", signature_.parameters[parameter].name,
                         name(), wanted, describe(value.type)),
       help);
}

void NativeArgs::fail_time(std::size_t parameter) const {
  const Value& value = (*this)[parameter];
  const std::string shown = brief(vm_, value);
  if (value.is_time()) fail(parameter, fmt::format("`time` cannot be negative, and is {}", shown));
  if (!value.is_number()) fail_type(parameter, "a duration");
  fail(parameter, fmt::format("`time` must be a duration, and {} has no unit", shown),
       "add `ns`, `us`, `ms` or `s`, as in `2ms`");
}

DType spec_dtype(std::string_view name) {
  const std::optional<DType> dtype = parse_dtype(name);
  if (dtype && *dtype <= DType::U8) return *dtype;
  fail(fmt::format("`{}` is not a dtype of the spec language", name),
       "use `f32`, `f16`, `bf16`, `f64`, `i32`, `i64` or `u8`, or PyTorch's name for one of them");
}

std::int64_t checked_bytes(std::int64_t elements, DType dtype) {
  constexpr std::int64_t kMostBytes = std::int64_t{1} << 60;  // so that sums of a few still fit
  if (elements < 0) fail(fmt::format("a buffer cannot have {} elements", elements));
  if (elements > kMostBytes / element_bytes(dtype))
    fail("a buffer cannot be larger than 2^60 bytes");
  return elements * element_bytes(dtype);
}

}  // namespace streamproof::spec
