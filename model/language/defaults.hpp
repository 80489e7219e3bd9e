// The values that a spec runs with where nothing sets them.
#pragma once

#include "model/language/instance.hpp"
#include "model/language/spec.hpp"

namespace streamproof::spec {

// Each param's own value, spelled as a sweep spells it. `ranks` may depend on the params, so it has
// the value that it has in this instance.
Settings defaults_of(const Instance& instance);

}  // namespace streamproof::spec
