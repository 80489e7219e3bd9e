// The faults that show in a single match set, whatever else the job waits for.
#pragma once

#include "checker/diagnose/diagnose.hpp"
#include "checker/diagnose/waits.hpp"

namespace streamproof {

// No rank is a certain culprit of two.
std::vector<Fault> find_root_faults(const WaitGraph& graph);

RankGroup party_of(std::vector<Operation> ops);
RankGroup waiters_of(const OpenMatchSet& match_set);

}  // namespace streamproof
