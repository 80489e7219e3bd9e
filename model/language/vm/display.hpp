// Values as text.
#pragma once

#include "model/language/vm/vm.hpp"

namespace streamproof::spec {

// As Python's `str` gives it.
NameId intern_text(Vm& vm, const Value& value);
NameId intern_joined(Vm& vm, std::span<const Value> pieces);

// The same, cut short for a message or a label. It never fails, and charges nothing.
std::string brief(const Vm& vm, const Value& value);
inline constexpr std::uint64_t kBriefSteps = 40;

}  // namespace streamproof::spec
