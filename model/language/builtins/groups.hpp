// A rank's groups. Each enters its Program at its first use, since one that is never used must not
// tell like ranks apart.
#pragma once

#include "model/language/builtins/arguments.hpp"

namespace streamproof::spec {

GroupId use_group(Machine& machine, const Value& group);
StreamId stream_of_group(Machine& machine, GroupId group);
std::int64_t rank_in_group(Machine& machine, const Value& group);

// The global rank that the argument gives, which must be a member of `group`.
RankId member_argument(Machine& machine, const Arguments& args, std::size_t parameter,
                       const Value& group);

Value group_size(Machine& machine, const Arguments& args);
Value group_rank(Machine& machine, const Arguments& args);
Value group_stream(Machine& machine, const Arguments& args);
Value group_pair(Machine& machine, const Arguments& args);

}  // namespace streamproof::spec
