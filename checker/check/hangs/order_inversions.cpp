#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "checker/check/finding_key.hpp"
#include "checker/check/hangs/hangs.hpp"

namespace streamproof {
namespace {

// Only NCCL's kernels hold a GPU while they wait for their peers.
bool is_on_gpu(const Program& program, const Transfer& transfer) {
  return program.streams[program.calls[transfer.call].stream].owner != Stream::kNoDevice;
}

// Each rank is compared with its peers, and with the first rank to use the same two communicators.
std::set<std::pair<RankId, RankId>> pairs_to_compare(const HappensBefore& graph) {
  const SymmetryClasses& symmetry = graph.matching().symmetry();
  std::set<std::pair<RankId, RankId>> pairs;
  std::map<std::pair<CommunicatorId, CommunicatorId>, RankId> first_user;
  for (const RankId rank : symmetry.representatives()) {
    const Program& program = graph.schedule().program_of(rank);
    std::set<CommunicatorId> used;
    for (const Transfer& transfer : program.transfers) {
      if (!is_on_gpu(program, transfer)) continue;
      const CommunicatorId id = graph.schedule().ranks[rank].communicators[transfer.group];
      const std::vector<RankId>& members = graph.schedule().communicators[id].members;
      if (transfer.point_to_point()) {
        if (symmetry.is_representative(transfer.peer))
          pairs.insert(std::minmax(rank, transfer.peer));
      } else if (members.size() > 1) {
        used.insert(id);
      }
    }
    for (auto a = used.begin(); a != used.end(); ++a) {
      for (auto b = std::next(a); b != used.end(); ++b) {
        pairs.emplace(first_user.try_emplace({*a, *b}, rank).first->second, rank);
      }
    }
  }
  return pairs;
}

// The transfers of one rank that start, in the order of their match sets.
using StartedTransfers = std::vector<std::pair<MatchSetId, TransferId>>;

StartedTransfers started_transfers(const HappensBefore& graph, RankId rank) {
  const Program& program = graph.schedule().program_of(rank);
  const std::vector<Transfer>& transfers = program.transfers;
  StartedTransfers started;
  for (TransferId t = 0; t < transfers.size(); ++t) {
    const MatchSetId match_set = graph.matching().match_set_of(rank, t);
    if (match_set != kNone && is_on_gpu(program, transfers[t]) &&
        graph.starts(rank, transfers[t].call))
      started.emplace_back(match_set, t);
  }
  std::sort(started.begin(), started.end());
  return started;
}

// Our transfers and theirs that meet, in our order. The cost follows the shorter list, since one
// rank may talk to all the others.
std::vector<std::pair<TransferId, TransferId>> in_common(const StartedTransfers& ours,
                                                         const StartedTransfers& theirs) {
  const bool swapped = theirs.size() < ours.size();
  const StartedTransfers& longer = swapped ? ours : theirs;
  std::vector<std::pair<TransferId, TransferId>> common;
  for (const auto& [match_set, transfer] : swapped ? theirs : ours) {
    const auto match = std::lower_bound(longer.begin(), longer.end(), std::pair(match_set, 0U));
    if (match == longer.end() || match->first != match_set) continue;
    common.push_back(swapped ? std::pair(match->second, transfer)
                             : std::pair(transfer, match->second));
  }
  std::sort(common.begin(), common.end());
  return common;
}

void compare_orders(const HappensBefore& graph, RankId rank, RankId other,
                    const std::map<RankId, StartedTransfers>& started,
                    std::vector<Finding>& findings) {
  const auto operation = [&](RankId r, TransferId t) {
    return Operation{r, graph.schedule().program_of(r).transfers[t].call, t};
  };
  struct SharedMatchSet {
    Operation ours;
    CallId theirs = 0;
    CommunicatorId communicator = kNone;
  };
  // Of our calls so far, the one that they issue last, and the last of any other communicator.
  std::array<SharedMatchSet, 2> last;
  for (const auto& [t, their_transfer] : in_common(started.at(rank), started.at(other))) {
    const MatchSet& match_set =
        graph.matching().match_sets()[graph.matching().match_set_of(rank, t)];
    const Operation theirs = operation(other, their_transfer);
    const SharedMatchSet now{operation(rank, t), theirs.call, match_set.communicator};
    const SharedMatchSet& rival = last[last[0].communicator == now.communicator ? 1 : 0];
    if (rival.theirs > now.theirs) {
      findings.push_back({FindingKind::CommunicatorOrder, nullptr, {rival.ours, theirs}, rank, 2});
    }
    if (now.theirs >= last[0].theirs) {
      if (now.communicator != last[0].communicator) last[1] = last[0];
      last[0] = now;
    } else if (now.communicator != last[0].communicator && now.theirs > last[1].theirs) {
      last[1] = now;
    }
  }
}

}  // namespace

std::vector<Finding> find_order_inversions(const HappensBefore& graph) {
  std::vector<Finding> findings;
  std::map<RankId, StartedTransfers> started;
  for (const auto& [rank, other] : pairs_to_compare(graph)) {
    if (rank == other) continue;
    for (const RankId r : {rank, other}) {
      if (!started.contains(r)) started[r] = started_transfers(graph, r);
    }
    std::vector<Finding> found;
    compare_orders(graph, rank, other, started, found);
    for (Finding& finding : fold_repeats(graph.schedule(), std::move(found)))
      findings.push_back(std::move(finding));
  }
  // Against many other ranks, the same calls of one rank would be counted many times.
  std::set<FindingKey> seen;
  std::erase_if(findings, [&](const Finding& finding) {
    return !seen.insert(key_of(graph.schedule(), finding)).second;
  });
  return findings;
}

}  // namespace streamproof
