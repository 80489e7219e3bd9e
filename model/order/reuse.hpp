// The caching allocator's rule for `record_stream`, stated in calls where `check` uses clocks.
#pragma once

#include <map>

#include "model/schedule/program.hpp"

namespace streamproof {

// For each released block that was marked: the last call that each of its streams had been given by
// then. The block is not handed out again until those have ended.
std::map<BufferId, std::vector<CallId>> reuse_guards(const Program& program);

// The call at which a block goes back to its pool, or kNone.
CallId release_of(const Program& program, BufferId block);

}  // namespace streamproof
