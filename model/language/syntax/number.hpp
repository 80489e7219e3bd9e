// Integers, floats and durations as they are spelled in a program, in `params` and after `--set`.
#pragma once

#include <string>
#include <string_view>

#include "model/language/vm/value.hpp"

namespace streamproof::spec {

struct Number {
  enum class Flaw : std::uint8_t { None, NotANumber, TooLarge, LeadingZero };

  Value value;
  Flaw flaw = Flaw::None;
  bool has_exponent = false;
};

Number read_number(std::string_view word);  // without a sign

class Source;
[[noreturn]] void fail_number(const Source& source, std::uint32_t offset, std::string_view word,
                              Number::Flaw flaw);

std::string format_float(double number);  // as Python prints it
std::string format_duration(Nanoseconds time);

}  // namespace streamproof::spec
