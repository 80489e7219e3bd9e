// Cuts a spec down to the few lines that make a property fail.
#pragma once

#include <functional>
#include <string>

namespace streamproof::testing {

using SpecPredicate = std::function<bool(const std::string& spec)>;

// A spec for which `fails` still holds, and from which no line or block can be taken, no block
// unwrapped, and no rank or turn of a loop dropped. `spec` has one statement a line, as those of
// random_spec do. A candidate for which `fails` throws an InputError is passed over.
std::string shrink(const std::string& spec, const SpecPredicate& fails);

}  // namespace streamproof::testing
