#include "checker/diagnose/waits.hpp"

#include <algorithm>
#include <set>
#include <tuple>

namespace streamproof {
namespace {

// Whether a retired call met all that it had to meet. Only a rank's last call is in doubt when
// members are unknown: it would not have gone on after a timeout.
bool met_its_peers(const WaitGraph& graph, const MatchSet& match_set, bool last) {
  if (match_set.state != MatchSet::State::Matched) return false;
  if (!last) return true;
  const std::vector<RankId>& members =
      graph.job.schedule->communicators[match_set.communicator].members;
  return !(graph.job.unlisted[match_set.communicator] && members.size() == 1) &&
         std::all_of(members.begin(), members.end(), [&](RankId r) { return graph.known(r); });
}

// Matching stops at a match set that fails, and every later call of its queue waits on that one.
std::vector<PendingCall> pending_calls(const WaitGraph& graph, RankId rank,
                                       const std::map<CommunicatorId, MatchSetId>& failed) {
  const Schedule& schedule = *graph.job.schedule;
  const Program& program = schedule.program_of(rank);
  std::vector<PendingCall> pending;
  using QueueKey = std::tuple<GroupId, RankId, bool>;
  std::map<QueueKey, MatchSetId> latest;
  std::set<QueueKey> blocked;
  for (TransferId t = 0; t < program.transfers.size(); ++t) {
    const Transfer& transfer = program.transfers[t];
    const QueueKey queue{transfer.group, transfer.peer, transfer.kind == TransferKind::Send};
    MatchSetId match_set = graph.matching.match_set_of(rank, t);
    if (match_set == kNone) {
      match_set = transfer.point_to_point()
                      ? latest.at(queue)
                      : failed.at(schedule.ranks[rank].communicators[transfer.group]);
    }
    latest[queue] = match_set;
    const Operation op{rank, transfer.call, t};
    const Progress progress = graph.progress(op);
    if (progress == Progress::Completed) continue;
    if (progress == Progress::Retired &&
        met_its_peers(graph, graph.matching.match_sets()[match_set],
                      t + 1 == program.transfers.size())) {
      continue;
    }
    if (!blocked.insert(queue).second) continue;
    pending.push_back({op, match_set, pending.empty() || pending.front().op.call == op.call});
  }
  return pending;
}

void describe_members(const WaitGraph& graph, const MatchSet& match_set, OpenMatchSet& open) {
  const Schedule& schedule = *graph.job.schedule;
  const Transfer& transfer = graph.transfer(open.any());
  open.message = transfer.point_to_point();
  std::set<RankId> listed;
  for (const Operation& op : open.stuck) listed.insert(op.rank);
  for (const Operation& op : open.behind) listed.insert(op.rank);
  for (const auto [rank, id] : graph.matching.participants(match_set)) {
    if (id == kNone) {
      open.missing.push_back(rank);
    } else if (graph.known(rank) && !listed.contains(rank)) {  // it may be behind in its own queue
      const Operation op{rank, schedule.program_of(rank).transfers[id].call, id};
      if (graph.progress(op) < Progress::Retired) open.behind.push_back(op);
    }
  }
  if (open.message) {
    if (!graph.known(transfer.peer)) open.unknown.push_back(transfer.peer);
    return;
  }
  for (const RankId member : schedule.communicators[match_set.communicator].members) {
    if (!graph.known(member)) open.unknown.push_back(member);
    const std::vector<CommunicatorId>& groups = schedule.ranks[member].communicators;
    for (GroupId g = 0; g < groups.size(); ++g) {
      if (groups[g] == match_set.communicator &&
          graph.job.ranks[member].completed[g] > match_set.index) {
        ++open.completed;
      }
    }
  }
}

}  // namespace

WaitGraph::WaitGraph(const HungJob& hung)
    : job(hung),
      matching(*hung.schedule, SymmetryClasses::singletons(*hung.schedule)),
      pending(hung.ranks.size()) {
  std::map<CommunicatorId, MatchSetId> failed;  // collectives are matched before messages
  for (MatchSetId m = 0; m < matching.match_sets().size(); ++m) {
    const MatchSet& match_set = matching.match_sets()[m];
    if (match_set.state != MatchSet::State::Matched) failed.try_emplace(match_set.communicator, m);
  }
  for (RankId rank = 0; rank < pending.size(); ++rank) {
    if (known(rank)) pending[rank] = pending_calls(*this, rank, failed);
    for (const PendingCall& call : pending[rank]) {
      OpenMatchSet& match_set = open[call.match_set];
      (call.oldest ? match_set.stuck : match_set.behind).push_back(call.op);
    }
  }
  for (auto& [id, match_set] : open) describe_members(*this, matching.match_sets()[id], match_set);
}

}  // namespace streamproof
