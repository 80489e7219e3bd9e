// Values as text.
#pragma once

#include "model/language/vm/machine.hpp"

namespace streamproof::spec {

// As Python's `str` gives it.
NameId intern_text(Machine& machine, const Value& value);
NameId intern_joined(Machine& machine, std::span<const Value> pieces);

// The same, cut short for a message or a label. It never fails, and charges nothing.
std::string brief(const Machine& machine, const Value& value);
inline constexpr std::uint64_t kBriefSteps = 40;

}  // namespace streamproof::spec
