#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "checker/hangs/hangs.hpp"

namespace streamproof {
namespace {

std::vector<Participant> by_rank(const HappensBefore& graph, const Meeting& meeting) {
  const std::span<const Participant> listed = graph.matching().participants(meeting);
  std::vector<Participant> sorted(listed.begin(), listed.end());
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const Participant& a, const Participant& b) { return a.rank < b.rank; });
  return sorted;
}

using TransferShape =
    std::tuple<TransferKind, std::int64_t, std::optional<DType>, RankId, NameId, StatementId>;

TransferShape shape_of(const Transfer& t) {
  return {t.kind, t.count, t.dtype, t.peer, t.tag, t.statement};
}

std::vector<RankBehaviour> what_ranks_issue(const HappensBefore& graph, const Meeting& meeting) {
  const Cohorts& cohorts = graph.matching().cohorts();
  std::vector<RankBehaviour> issued;
  std::map<std::optional<TransferShape>, std::size_t> places;
  for (const auto& [rank, id] : by_rank(graph, meeting)) {
    std::optional<TransferShape> shape;
    CallId call = kNone;
    if (id != kNone) {
      const Transfer& t = graph.schedule().program_of(rank).transfers[id];
      shape = shape_of(t);
      call = t.call;
    }
    const auto [place, fresh] = places.try_emplace(shape, issued.size());
    if (fresh) issued.push_back({{}, call, id});
    RankBehaviour& behaviour = issued[place->second];
    // A cohort that never names this communicator takes part rank by rank.
    const std::vector<CommunicatorId>& named = graph.schedule().ranks[rank].communicators;
    const std::vector<RankId>& members = cohorts.members(cohorts.cohort_of(rank));
    if (members.size() == 1 || !cohorts.leads(rank) ||
        std::find(named.begin(), named.end(), meeting.communicator) == named.end()) {
      behaviour.ranks.push_back(rank);
      continue;
    }
    behaviour.ranks.insert(behaviour.ranks.end(), members.begin(), members.end());
  }
  for (RankBehaviour& behaviour : issued) std::sort(behaviour.ranks.begin(), behaviour.ranks.end());
  return issued;
}

// A call that can never start is not judged: the hang that it lies behind is the finding.
std::optional<Finding> judge_meeting(const HappensBefore& graph, const Meeting& meeting) {
  const auto transfer = [&](const Operation& op) -> const Transfer& {
    return graph.schedule().program_of(op.rank).transfers[op.transfer];
  };
  std::vector<Operation> started;  // the first of each shape
  std::set<TransferShape> shapes;
  bool missing = false;
  Finding finding;
  finding.rank_count = 0;
  for (const auto& [rank, id] : by_rank(graph, meeting)) {
    missing = missing || id == kNone;
    if (id == kNone) continue;
    const CallId call = graph.schedule().program_of(rank).transfers[id].call;
    if (!graph.starts(rank, call)) continue;
    const Operation op{rank, call, id};
    if (shapes.insert(shape_of(transfer(op))).second) started.push_back(op);
    const Cohorts& cohorts = graph.matching().cohorts();
    finding.rank_count += cohorts.members(cohorts.cohort_of(rank)).size();
  }
  if (started.empty()) return std::nullopt;

  // A call without a tag differs from no other by that, so the first call need not be of the pair.
  const bool mismatched = meeting.state == Meeting::State::Mismatched;
  for (auto a = started.begin(); mismatched && a != started.end() && finding.ops.empty(); ++a) {
    const auto b = std::find_if(a + 1, started.end(), [&](const Operation& op) {
      return differ(transfer(*a), transfer(op));
    });
    if (b != started.end()) finding.ops = {*a, *b};
  }
  finding.kind = finding.ops.empty() ? FindingKind::Deadlock : FindingKind::CollectiveMismatch;
  if (finding.ops.empty() && !missing) return std::nullopt;
  if (finding.ops.empty()) finding.ops = {started.front()};
  finding.rank = started.front().rank;
  finding.hang = Hang{true, meeting.communicator, meeting.index, what_ranks_issue(graph, meeting)};
  return finding;
}

}  // namespace

std::vector<Finding> find_divergences(const HappensBefore& graph) {
  std::vector<Finding> findings;
  std::map<CommunicatorId, Finding> mismatches;
  for (const Meeting& meeting : graph.matching().meetings()) {
    if (meeting.state == Meeting::State::Matched) continue;
    std::optional<Finding> finding = judge_meeting(graph, meeting);
    if (!finding) continue;
    if (finding->kind == FindingKind::Deadlock) {
      findings.push_back(std::move(*finding));
      continue;
    }
    // Messages of several pairs can diverge on one communicator. Only the first is a finding.
    const auto [first, fresh] = mismatches.try_emplace(meeting.communicator, *finding);
    const auto position = [](const Finding& f) { return std::pair(f.rank, f.ops[0].transfer); };
    if (!fresh && position(*finding) < position(first->second)) first->second = std::move(*finding);
  }
  for (auto& [communicator, finding] : mismatches) findings.push_back(std::move(finding));
  return findings;
}

}  // namespace streamproof
