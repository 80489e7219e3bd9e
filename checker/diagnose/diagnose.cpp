#include "checker/diagnose/diagnose.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include "checker/diagnose/roots.hpp"
#include "checker/diagnose/run_ahead.hpp"

namespace streamproof {
namespace {

CommunicatorId communicator_of_operation(const Schedule& schedule, const Operation& op) {
  const GroupId group = schedule.program_of(op.rank).transfers[op.transfer].group;
  return schedule.ranks[op.rank].communicators[group];
}

// Starts at the faults, and follows the waits backwards until every stuck rank is accounted for.
class HangTracer {
 public:
  explicit HangTracer(const WaitGraph& graph)
      : graph_(graph), explained_(graph.pending.size()), holds_up_(graph.pending.size()) {
    for (const auto& [id, open] : graph_.open) {
      for (const RankId rank : open.missing) holds_up_[rank].push_back(id);
      for (const RankId rank : open.unknown) holds_up_[rank].push_back(id);
      for (const Operation& op : open.behind) holds_up_[op.rank].push_back(id);
    }
  }

  Diagnosis run() && {
    for (Fault& fault : find_root_faults(graph_)) blame(std::move(fault));
    spread();
    find_cycles();
    if (result_.faults.empty()) blame_absent_ranks();
    if (result_.faults.empty()) blame_unlisted_rank();
    conclude();
    return std::move(result_);
  }

 private:
  void explain(RankId rank) {
    if (!explained_[rank]) reached_.push_back(rank);
    explained_[rank] = true;
  }

  // A fault is no surer than the matching of its collectives.
  void blame(Fault fault) {
    for (const RankGroup& party : fault.parties) {
      if (graph_.transfer(party.op).point_to_point()) continue;
      const Alignment alignment =
          graph_.job.alignments[communicator_of_operation(*graph_.job.schedule, party.op)];
      if (alignment == Alignment::Unknown) return;
      if (alignment == Alignment::Assumed) fault.certain = false;
    }
    for (const RankId rank : fault.culprits) {
      for (const PendingCall& call : graph_.pending[rank]) {
        if (call.oldest) holds_up_[rank].push_back(call.match_set);
      }
      explain(rank);
    }
    result_.faults.push_back(std::move(fault));
  }

  void link(MatchSetId id, RankId cause, const std::vector<Operation>& waiters) {
    std::vector<Operation> fresh;
    for (const Operation& op : waiters) {
      if (!explained_[op.rank]) fresh.push_back(op);
    }
    if (fresh.empty()) return;
    std::set<RankId> awaited{cause};
    for (const RankId rank : graph_.open.at(id).missing) {
      if (explained_[rank]) awaited.insert(rank);
    }
    result_.chain.push_back({party_of(fresh), {awaited.begin(), awaited.end()}});
    for (const Operation& op : fresh) explain(op.rank);
  }

  // A rank is mostly stuck in its oldest call. That may be an early receive which holds nothing
  // up, so its later calls are tried once the oldest ones lead no further.
  void spread() {
    std::deque<std::pair<MatchSetId, RankId>> later;
    std::set<MatchSetId> seen;
    while (!reached_.empty() || !later.empty()) {
      if (reached_.empty()) {
        link(later.front().first, later.front().second, graph_.open.at(later.front().first).behind);
        later.pop_front();
        continue;
      }
      const RankId rank = reached_.front();
      reached_.pop_front();
      for (const MatchSetId id : holds_up_[rank]) {
        if (!seen.insert(id).second) continue;
        link(id, rank, graph_.open.at(id).stuck);
        later.emplace_back(id, rank);
      }
    }
  }

  std::vector<RankId> awaited_by(MatchSetId id) const {
    const OpenMatchSet& open = graph_.open.at(id);
    if (!open.missing.empty() || open.behind.empty()) return open.missing;
    return party_of(open.behind).ranks;
  }

  // The match sets that a rank which `id` awaits is itself stuck in.
  std::set<MatchSetId> next_match_sets(MatchSetId id) const {
    std::set<MatchSetId> next;
    for (const RankId rank : awaited_by(id)) {
      for (const PendingCall& call : graph_.pending[rank]) {
        if (call.oldest && !explained_[rank]) next.insert(call.match_set);
      }
    }
    return next;
  }

  // Depth first. Empty if no cycle can be reached from `start`.
  std::vector<MatchSetId> cycle_from(MatchSetId start, std::set<MatchSetId>& visited) const {
    if (!visited.insert(start).second) return {};
    std::vector<MatchSetId> path{start};
    std::map<MatchSetId, std::set<MatchSetId>> untried{{start, next_match_sets(start)}};
    while (!path.empty()) {
      std::set<MatchSetId>& choices = untried[path.back()];
      if (choices.empty()) {
        untried.erase(path.back());
        path.pop_back();
        continue;
      }
      const MatchSetId next = choices.extract(choices.begin()).value();
      if (untried.contains(next)) return {std::find(path.begin(), path.end(), next), path.end()};
      if (!visited.insert(next).second) continue;
      path.push_back(next);
      untried[next] = next_match_sets(next);
    }
    return {};
  }

  // The fewest ranks that could break the cycle by joining a call are taken to have strayed.
  void find_cycles() {
    std::set<MatchSetId> visited;
    for (const auto& [id, open] : graph_.open) {
      const std::vector<MatchSetId> cycle = cycle_from(id, visited);
      if (cycle.empty()) continue;
      Fault fault{Fault::Cause::Cycle};
      std::map<std::size_t, std::set<RankId>> by_size;
      for (const MatchSetId match_set : cycle) {
        fault.parties.push_back(party_of(graph_.open.at(match_set).stuck));
        const std::vector<RankId> awaited = awaited_by(match_set);
        by_size[awaited.size()].insert(awaited.begin(), awaited.end());
      }
      const auto& [size, fewest] = *by_size.begin();
      fault.culprits.assign(fewest.begin(), fewest.end());
      fault.certain = fewest.size() == size;
      blame(std::move(fault));
      spread();
    }
  }

  // Every known member is stuck in it. A retired call may have gone well, unless others wait.
  bool dead_end(MatchSetId id) const {
    const std::vector<Operation>& stuck = graph_.open.at(id).stuck;
    return awaited_by(id).empty() && std::any_of(stuck.begin(), stuck.end(), [&](const auto& op) {
             return graph_.progress(op) != Progress::Retired || !holds_up_[op.rank].empty();
           });
  }

  // A group whose members are not listed lacks somebody, and only one rank is not stuck itself.
  void blame_unlisted_rank() {
    std::vector<RankId> idle;
    for (RankId rank = 0; rank < explained_.size(); ++rank) {
      if (graph_.pending[rank].empty()) idle.push_back(rank);
    }
    if (idle.size() != 1 || !graph_.known(idle[0])) return;
    for (const auto& [id, open] : graph_.open) {
      const CommunicatorId group = graph_.matching.match_sets()[id].communicator;
      const std::vector<RankId>& members = graph_.job.schedule->communicators[group].members;
      if (!graph_.job.unlisted[group] || !dead_end(id) ||
          std::find(members.begin(), members.end(), idle[0]) != members.end()) {
        continue;
      }
      holds_up_[idle[0]].push_back(id);
      blame({Fault::Cause::NeverIssued, idle, {party_of(open.stuck)}, false});
      return spread();
    }
  }

  // A rank without a dump may be stuck like the others, so it is blamed only when nothing else is.
  // Collectives that lack the fewest go first: they say the most.
  void blame_absent_ranks() {
    std::vector<const OpenMatchSet*> lacking;
    for (const auto& [id, open] : graph_.open) {
      if (!open.unknown.empty() && dead_end(id)) lacking.push_back(&open);
    }
    std::stable_sort(lacking.begin(), lacking.end(), [](const auto* a, const auto* b) {
      return std::pair(a->message, a->unknown.size()) < std::pair(b->message, b->unknown.size());
    });
    for (const OpenMatchSet* open : lacking) {
      const auto excused = [&](RankId rank) {
        return explained_[rank] || !graph_.job.schedule->ranks[rank].absent;
      };
      if (std::any_of(open->unknown.begin(), open->unknown.end(), excused)) continue;
      std::vector<RankId> absent = open->unknown;
      std::sort(absent.begin(), absent.end());
      blame({Fault::Cause::NoDump, absent, {party_of(open->stuck)}, false});
    }
    spread();
  }

  void conclude() {
    const Schedule& schedule = *graph_.job.schedule;
    std::set<RankId> culprits;
    for (const Fault& fault : result_.faults) {
      culprits.insert(fault.culprits.begin(), fault.culprits.end());
    }
    result_.culprits.assign(culprits.begin(), culprits.end());
    for (const auto& [id, open] : graph_.open) {
      std::vector<Operation> rest = open.stuck;
      std::erase_if(rest, [&](const Operation& op) { return explained_[op.rank]; });
      if (!rest.empty()) result_.unexplained.push_back(party_of(rest));
    }
    for (RankId rank = 0; rank < schedule.ranks.size(); ++rank) {
      if (schedule.ranks[rank].absent) result_.absent.push_back(rank);
      if (schedule.ranks[rank].cut_off) result_.stale.push_back(rank);
    }
    const bool unsure = !result_.unexplained.empty() || !result_.absent.empty() ||
                        !result_.stale.empty() || !graph_.job.unrecorded.empty() ||
                        !graph_.matching.all_matched() || any_forbids_safe(schedule.caveats);
    if (unsure) result_.verdict = Verdict::Incomplete;
    if (!result_.faults.empty()) result_.verdict = Verdict::Unsafe;
  }

  const WaitGraph& graph_;
  std::vector<bool> explained_;
  std::vector<std::vector<MatchSetId>> holds_up_;  // for each rank
  std::deque<RankId> reached_;                     // explained, and not yet followed
  Diagnosis result_;
};

// Hosts run ahead of their GPUs by different amounts, and whole pipeline stages do so alike. So
// having issued less tells only against a few ranks, whose peers in a collective went on.
bool singles_out_ranks(const WaitGraph& graph, const Diagnosis& diagnosis) {
  return !diagnosis.faults.empty() &&
         std::all_of(diagnosis.faults.begin(), diagnosis.faults.end(), [&](const Fault& fault) {
           const RankGroup& peers = fault.parties.front();
           if (fault.cause == Fault::Cause::Cycle) return true;
           return graph.transfer(peers.op).point_to_point()
                      ? diagnosis.culprits.size() == 1
                      : fault.culprits.size() <= peers.ranks.size();
         });
}

std::uint32_t collective_index(const Schedule& schedule, const Operation& op) {
  const std::vector<Transfer>& transfers = schedule.program_of(op.rank).transfers;
  const GroupId group = transfers[op.transfer].group;
  return schedule.ranks[op.rank].earlier_collectives[group] +
         std::count_if(transfers.begin(), transfers.begin() + op.transfer,
                       [&](const Transfer& t) { return t.group == group && !t.point_to_point(); });
}

}  // namespace

Diagnosis diagnose(const HungJob& job) {
  const WaitGraph graph(job);
  Diagnosis diagnosis = HangTracer(graph).run();
  if (!diagnosis.faults.empty() || diagnosis.unexplained.empty()) return diagnosis;

  // All are stuck in calls that all have issued. A rank whose GPU fails there soon stops issuing.
  const HungJob ahead = run_ahead(graph);
  const WaitGraph later(ahead);
  Diagnosis guess = HangTracer(later).run();
  if (!singles_out_ranks(later, guess)) return diagnosis;
  for (Fault& fault : guess.faults) fault.certain = false;
  guess.ran_ahead = true;
  return guess;
}

Finding to_finding(const HungJob& job, const Fault& fault) {
  Finding finding;
  finding.kind = fault.cause == Fault::Cause::Mismatch ? FindingKind::CollectiveMismatch
                                                       : FindingKind::Deadlock;
  finding.run = job.schedule;
  finding.rank = fault.culprits.front();
  finding.rank_count = static_cast<std::uint32_t>(fault.culprits.size());
  for (const RankGroup& party : fault.parties) finding.ops.push_back(party.op);
  return finding;
}

std::int64_t sequence_number(const HungJob& job, const Operation& op) {
  const Schedule& schedule = *job.schedule;
  if (schedule.program_of(op.rank).transfers[op.transfer].point_to_point()) return -1;
  const std::vector<std::int64_t>& numbers =
      job.sequence_numbers[communicator_of_operation(schedule, op)];
  return numbers[std::min<std::size_t>(collective_index(schedule, op), numbers.size() - 1)];
}

}  // namespace streamproof
