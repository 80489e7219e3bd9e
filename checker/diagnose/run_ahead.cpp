#include "checker/diagnose/run_ahead.hpp"

#include <algorithm>
#include <numeric>

namespace streamproof {
namespace {

class AheadRunner {
 public:
  explicit AheadRunner(const WaitGraph& graph)
      : graph_(graph),
        job_(graph.job),
        next_(job_.ranks.size()),
        to_arrive_(graph.matching.match_sets().size()),
        runnable_(job_.ranks.size()) {
    std::iota(runnable_.begin(), runnable_.end(), 0);
    for (MatchSetId m = 0; m < to_arrive_.size(); ++m) {
      const MatchSet& match_set = graph.matching.match_sets()[m];
      const auto members = graph.matching.participants(match_set);
      to_arrive_[m] = match_set.state != MatchSet::State::Matched
                          ? kNone
                          : std::count_if(members.begin(), members.end(),
                                          [&](const auto& p) { return !over(p.rank, p.transfer); });
    }
  }

  HungJob run() && {
    while (!runnable_.empty()) {
      const RankId rank = runnable_.back();
      runnable_.pop_back();
      advance(rank);
    }
    return std::move(job_);
  }

 private:
  bool over(RankId rank, TransferId transfer) const {
    return job_.ranks[rank].transfers[transfer] >= Progress::Retired;
  }

  bool call_is_over(RankId rank, const Call& call) const {
    for (TransferId t = call.first_transfer(); t < call.end_transfer(); ++t) {
      if (!over(rank, t)) return false;
    }
    return true;
  }

  void advance(RankId rank) {
    const std::vector<Call>& calls = job_.schedule->program_of(rank).calls;
    CallId& next = next_[rank];
    while (next < calls.size() && (next == 0 || call_is_over(rank, calls[next - 1]))) {
      const Call& call = calls[next++];
      for (TransferId t = call.first_transfer(); t < call.end_transfer(); ++t) {
        const MatchSetId match_set = graph_.matching.match_set_of(rank, t);
        if (match_set != kNone && !over(rank, t) && --to_arrive_[match_set] == 0)
          complete(match_set);
      }
    }
  }

  void complete(MatchSetId match_set) {
    for (const Participant& p :
         graph_.matching.participants(graph_.matching.match_sets()[match_set])) {
      job_.ranks[p.rank].transfers[p.transfer] = Progress::Completed;
      runnable_.push_back(p.rank);
    }
  }

  const WaitGraph& graph_;
  HungJob job_;
  std::vector<CallId> next_;              // for each rank, the first call that it has not reached
  std::vector<std::uint32_t> to_arrive_;  // for each match set
  std::vector<RankId> runnable_;
};

}  // namespace

HungJob run_ahead(const WaitGraph& graph) {
  return AheadRunner(graph).run();
}

}  // namespace streamproof
