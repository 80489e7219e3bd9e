#pragma once

#include "checker/check/choices/digest.hpp"
#include "checker/check/rank_analysis.hpp"
#include "model/language/vm/interpreter.hpp"

namespace streamproof {

struct OrderingState {
  Digest digest;
  std::uint64_t effort = 0;
};

// All of a path's past that can still bear on a finding of its own rank: the accesses that the host
// has not waited for, the allocator's pending uses, and how the streams, the communicators and the
// events of `key` stand to those. Only the order of ticks goes into it, not their values.
OrderingState ordering_state(const Program& program, const RankAnalysis& analysis,
                             const spec::StateKey& key, bool callers);

}  // namespace streamproof
