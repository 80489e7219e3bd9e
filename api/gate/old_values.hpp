// The values that an old spec ran with and the new one leaves out, by a default or by its sweep.
#pragma once

#include <vector>

#include "api/streamproof.hpp"

namespace streamproof::api {

struct OldValues {
  const Input* before;  // a combination of the old spec
  Input after;          // the new spec with its values
  std::vector<ChangedValue> changed;
  bool may_be_ruled_out = true;  // each is of a default that was raised, or only seems renamed
};

std::vector<OldValues> old_values_left_out(const std::vector<Input>& old_sweep,
                                           const std::vector<Input>& new_sweep);

// The params that held a whole number, and are gone.
std::vector<ChangedValue> removed_sizes(const std::vector<Input>& old_sweep, const Input& after);

}  // namespace streamproof::api
