// The values that an old spec ran with and the new one leaves out, by a default or by its sweep.
#pragma once

#include <vector>

#include "api/gate/params.hpp"

namespace streamproof::api {

struct OldValues {
  const Input* before;  // a combination of the old spec
  Input after;          // the new spec with its values
  std::vector<ChangedValue> changed;
  bool may_be_ruled_out = true;  // each is of a default that was raised
};

std::vector<OldValues> old_values_left_out(const std::vector<Input>& old_sweep,
                                           const std::vector<Input>& new_sweep,
                                           const Values& renamed);

// The params that are gone and that decided how much the old spec does, if the new one does less.
std::vector<ChangedValue> removed_sizes(const std::vector<Input>& old_sweep,
                                        const std::vector<Input>& new_sweep, const Values& renamed,
                                        const spec::Settings& pinned);

// The old spec with the values of the new, if they differ, and only in sizes.
std::optional<Input> at_new_sizes(const Input& before, const Input& after, const Values& renamed);

}  // namespace streamproof::api
