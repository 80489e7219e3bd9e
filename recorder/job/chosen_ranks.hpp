// The ranks that are recorded of a world that is too large to run together.
#pragma once

#include <vector>

#include "recorder/job/job.hpp"

namespace streamproof::recorder {

// Those of `--only-ranks`, ascending, or none if it names all. Throws an InputError.
std::vector<RankId> parse_chosen_ranks(const Job& job, bool has_launcher);

// The root of most calls, its neighbour, one in the middle and the last.
std::vector<RankId> typical_ranks(RankId ranks);

}  // namespace streamproof::recorder
