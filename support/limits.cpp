#include "support/limits.hpp"

#include <fmt/core.h>

namespace streamproof {

void Limit::refuse(Location where) const {
  throw InputError(std::move(where), fmt::format("more than the limit of {} {}", value, what),
                   fmt::format("if that is meant, raise the limit with {}", flag));
}

}  // namespace streamproof
