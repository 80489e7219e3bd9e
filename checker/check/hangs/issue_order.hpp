// Quick proofs that a run cannot hang, which spare building its graph.
#pragma once

#include "model/order/matching.hpp"

namespace streamproof {

// Whether all ranks make the same collectives on communicators that they share in the same way.
// Then every call matches, nothing can deadlock, and no path through another rank adds order.
bool in_lockstep(const Schedule& schedule);

// Whether everything matches and would get through even if each call had to end before the rank's
// next one began. Streams only loosen that, so then no choice of streams and waits can deadlock.
bool completes_in_issue_order(const Schedule& schedule, const Matching& matching);

}  // namespace streamproof
