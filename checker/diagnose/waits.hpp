// Who waits for whom in a hung job.
#pragma once

#include <map>
#include <vector>

#include "model/finding.hpp"
#include "model/hung_job.hpp"
#include "model/order/matching.hpp"

namespace streamproof {

// A match set that some rank has not finished.
struct OpenMatchSet {
  std::vector<Operation> stuck;   // it is these ranks' oldest unfinished call
  std::vector<Operation> behind;  // these have issued it, after another that is unfinished
  std::vector<RankId> missing;    // these have not issued it
  std::vector<RankId> unknown;    // these have no dump, or one that ends too early
  std::uint32_t completed = 0;    // how many members have completed it
  bool message = false;

  const Operation& any() const { return stuck.empty() ? behind.front() : stuck.front(); }
};

struct PendingCall {
  Operation op;
  MatchSetId match_set = 0;
  bool oldest = false;  // as are all the members of its batch
};

// The job must outlive it.
struct WaitGraph {
  explicit WaitGraph(const HungJob& hung);

  const Transfer& transfer(const Operation& op) const {
    return job.schedule->program_of(op.rank).transfers[op.transfer];
  }
  Progress progress(const Operation& op) const { return job.ranks[op.rank].transfers[op.transfer]; }
  bool known(RankId rank) const {
    return !job.schedule->ranks[rank].absent && !job.schedule->ranks[rank].cut_off;
  }

  const HungJob& job;
  Matching matching;
  // For each rank in issue order: its first unfinished collective on each group, and its first
  // unfinished message to or from each peer.
  std::vector<std::vector<PendingCall>> pending;
  std::map<MatchSetId, OpenMatchSet> open;
};

}  // namespace streamproof
