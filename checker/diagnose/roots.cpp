#include "checker/diagnose/roots.hpp"

#include <algorithm>
#include <set>
#include <tuple>

namespace streamproof {
namespace {

class RootFinder {
 public:
  explicit RootFinder(const WaitGraph& graph) : graph_(graph), blamed_(graph.pending.size()) {}

  std::vector<Fault> run() && {
    find_mismatches();
    find_stopped_devices();
    find_missing_calls();
    find_unstarted_calls();
    return std::move(faults_);
  }

 private:
  void add(Fault fault) {
    std::sort(fault.culprits.begin(), fault.culprits.end());
    for (const RankId rank : fault.culprits) blamed_[rank] = true;
    faults_.push_back(std::move(fault));
  }

  bool any_blamed(const std::vector<RankId>& ranks) const {
    return std::any_of(ranks.begin(), ranks.end(), [&](RankId rank) { return blamed_[rank]; });
  }

  // The largest party is taken to be right. Where there is none, any rank may be wrong.
  Fault mismatch_at(const MatchSet& match_set) const {
    std::vector<std::vector<Operation>> alike;
    for (const auto [rank, transfer] : graph_.matching.participants(match_set)) {
      if (transfer == kNone) continue;
      const Transfer& own = graph_.job.schedule->program_of(rank).transfers[transfer];
      auto same = std::find_if(alike.begin(), alike.end(), [&](const auto& ops) {
        return !differ(graph_.transfer(ops[0]), own);
      });
      if (same == alike.end()) same = alike.emplace(same);
      same->push_back({rank, own.call, transfer});
    }
    std::stable_sort(alike.begin(), alike.end(),
                     [](const auto& a, const auto& b) { return a.size() < b.size(); });
    Fault fault{Fault::Cause::Mismatch};
    fault.certain = alike.size() > 1 && alike.back().size() > alike[alike.size() - 2].size();
    for (std::size_t p = 0; p < alike.size(); ++p) {
      const RankGroup& party = fault.parties.emplace_back(party_of(alike[p]));
      if (fault.certain && p + 1 == alike.size()) continue;
      fault.culprits.insert(fault.culprits.end(), party.ranks.begin(), party.ranks.end());
    }
    return fault;
  }

  void find_mismatches() {
    std::vector<std::pair<std::tuple<bool, bool, CallId>, Fault>> found;
    for (MatchSetId m = 0; m < graph_.matching.match_sets().size(); ++m) {
      if (graph_.matching.match_sets()[m].state != MatchSet::State::Mismatched) continue;
      // Messages that wait behind other calls may have been lined up wrongly.
      const auto open = graph_.open.find(m);
      const bool queued = open != graph_.open.end() && open->second.stuck.empty();
      if (open != graph_.open.end() && open->second.message && !open->second.behind.empty())
        continue;
      Fault fault = mismatch_at(graph_.matching.match_sets()[m]);
      found.emplace_back(std::tuple(!fault.certain, queued, fault.parties[0].op.call), fault);
    }
    // A rank that has left the common path goes on to disagree elsewhere.
    std::stable_sort(found.begin(), found.end(),
                     [](const auto& a, const auto& b) { return a.first < b.first; });
    for (auto& [order, fault] : found) {
      if (!any_blamed(fault.culprits)) add(std::move(fault));
    }
  }

  // The ranks that are members of a call that another rank cannot finish.
  std::vector<bool> awaited_ranks() const {
    std::vector<bool> awaited(blamed_.size());
    for (const auto& [id, open] : graph_.open) {
      for (const RankId rank : open.missing) awaited[rank] = true;
      if (open.stuck.empty() || open.completed > 0) continue;
      for (const Operation& op : open.behind) awaited[op.rank] = true;
    }
    return awaited;
  }

  // Peers cannot finish a collective without this rank's data, so its GPU did run it. After a CUDA
  // error, events can no longer be queried, and the dump goes on showing the call as unfinished.
  void find_stopped_devices() {
    const std::vector<bool> awaited = awaited_ranks();
    std::map<MatchSetId, std::vector<Operation>> stopped;
    for (RankId rank = 0; rank < blamed_.size(); ++rank) {
      if (blamed_[rank] || !awaited[rank]) continue;
      for (const PendingCall& call : graph_.pending[rank]) {
        const OpenMatchSet& open = graph_.open.at(call.match_set);
        if (needs_every_member(graph_.transfer(call.op).kind) && open.missing.empty() &&
            open.completed >= open.stuck.size() + open.behind.size()) {
          stopped[call.match_set].push_back(call.op);
          break;
        }
      }
    }
    for (const auto& [id, ops] : stopped) {
      const RankGroup party = party_of(ops);
      add({Fault::Cause::DeviceStopped, party.ranks, {party}});
    }
  }

  // Unfinished messages do not excuse a rank from a collective, if a peer with the same kinds of
  // unfinished message, and nothing else, went on to issue it.
  bool overtaken(RankId rank, const OpenMatchSet& open) const {
    const auto kinds_before = [&](RankId of, TransferId end) {
      std::set<TransferKind> kinds;
      for (const PendingCall& call : graph_.pending[of]) {
        if (call.op.transfer < end) kinds.insert(graph_.transfer(call.op).kind);
      }
      return kinds;
    };
    const std::set<TransferKind> own = kinds_before(rank, kNone);
    if (open.message || *own.begin() < TransferKind::Send) return false;
    return std::any_of(open.behind.begin(), open.behind.end(), [&](const Operation& op) {
      const std::set<TransferKind> theirs = kinds_before(op.rank, op.transfer);
      return *theirs.begin() >= TransferKind::Send &&
             std::includes(theirs.begin(), theirs.end(), own.begin(), own.end());
    });
  }

  void find_missing_calls() {
    // The call that its peers issued first is the one at which a rank fell behind.
    std::vector<const OpenMatchSet*> lacking;
    for (const auto& [id, open] : graph_.open) {
      if (!open.missing.empty() && !(open.message && open.stuck.empty())) lacking.push_back(&open);
    }
    const auto order = [&](const OpenMatchSet* open) {
      const std::vector<PendingCall>& pending = graph_.pending[open->any().rank];
      const auto before = std::count_if(pending.begin(), pending.end(), [&](const auto& call) {
        return call.op.call < open->any().call;
      });
      return std::tuple(open->message, before, -std::ssize(open->stuck));
    };
    std::stable_sort(lacking.begin(), lacking.end(),
                     [&](const auto* a, const auto* b) { return order(a) < order(b); });
    const std::vector<bool> unreliable = blamed_;
    for (const OpenMatchSet* open : lacking) {
      const RankGroup waiters = waiters_of(*open);
      if (std::all_of(waiters.ranks.begin(), waiters.ranks.end(),
                      [&](RankId rank) { return unreliable[rank]; })) {
        continue;
      }
      std::vector<RankId> idle;
      for (const RankId rank : open->missing) {
        if (!blamed_[rank] && (graph_.pending[rank].empty() || overtaken(rank, *open))) {
          idle.push_back(rank);
        }
      }
      if (!idle.empty()) add({Fault::Cause::NeverIssued, idle, {waiters}});
    }
  }

  void find_unstarted_calls() {
    for (const auto& [id, open] : graph_.open) {
      if (graph_.matching.match_sets()[id].state != MatchSet::State::Matched) continue;
      std::vector<Operation> started;
      std::vector<Operation> waiting;
      for (const Operation& op : open.stuck) {
        if (graph_.progress(op) == Progress::Started) {
          started.push_back(op);
        } else if (!blamed_[op.rank]) {
          waiting.push_back(op);
        }
      }
      if (started.empty() || waiting.empty()) continue;
      const RankGroup late = party_of(waiting);
      add({Fault::Cause::NeverStarted, late.ranks, {late, party_of(started)}});
    }
  }

  const WaitGraph& graph_;
  std::vector<bool> blamed_;
  std::vector<Fault> faults_;
};

}  // namespace

std::vector<Fault> find_root_faults(const WaitGraph& graph) {
  return RootFinder(graph).run();
}

RankGroup party_of(std::vector<Operation> ops) {
  std::sort(ops.begin(), ops.end(), [](const Operation& a, const Operation& b) {
    return std::tie(a.rank, a.transfer) < std::tie(b.rank, b.transfer);
  });
  RankGroup party{{}, ops.front()};
  for (const Operation& op : ops) party.ranks.push_back(op.rank);
  return party;
}

RankGroup waiters_of(const OpenMatchSet& match_set) {
  std::vector<Operation> ops = match_set.stuck;
  ops.insert(ops.end(), match_set.behind.begin(), match_set.behind.end());
  return party_of(std::move(ops));
}

}  // namespace streamproof
