#include "checker/neighbourhood.hpp"

#include <algorithm>

namespace streamproof {

Neighbourhood::Neighbourhood(const HappensBefore& graph)
    : graph_(&graph),
      positions_(graph.size()),
      received_(graph.matching().cohorts().size()),
      ticks_(graph.size()) {
  for (std::uint32_t position = 0; position < graph.order().size(); ++position) {
    const Vertex vertex = graph.order()[position];
    positions_[vertex] = position;
    if (!graph.is_meeting(vertex)) continue;
    for (const Edge& edge : graph.successors(vertex)) {
      if (edge.reason == Reason::Rendezvous) continue;
      const RankId rank = graph.point(edge.target).rank;
      received_[graph.matching().cohorts().cohort_of(rank)].emplace_back(vertex, edge.target);
    }
  }
}

void Neighbourhood::centre_on(RankId rank, std::size_t most_cohorts) {
  edges_.clear();
  for (const std::size_t cohort : cohorts_near(rank, most_cohorts)) {
    const RankId leader = graph_->matching().cohorts().leader(cohort);
    const auto calls = static_cast<CallId>(graph_->schedule().program_of(leader).calls.size());
    const Vertex end = graph_->vertex(leader, calls, Phase::Issue);
    for (Vertex vertex = graph_->vertex(leader, 0, Phase::Issue); vertex < end; ++vertex) {
      if (!graph_->reached(vertex)) continue;
      for (const Edge& edge : graph_->successors(vertex)) {
        if (edge.reason != Reason::Rendezvous) edges_.emplace_back(vertex, edge.target);
      }
    }
    edges_.insert(edges_.end(), received_[cohort].begin(), received_[cohort].end());
  }
  std::stable_sort(edges_.begin(), edges_.end(), [&](const auto& a, const auto& b) {
    return positions_[a.first] < positions_[b.first];
  });
}

// Breadth first. Of a collective, the root and one other member stand for them all.
std::vector<std::size_t> Neighbourhood::cohorts_near(RankId rank, std::size_t most) const {
  const Matching& matching = graph_->matching();
  std::vector<std::size_t> near;
  const auto add = [&](RankId other) {
    const std::size_t cohort = matching.cohorts().cohort_of(other);
    if (near.size() < most && std::find(near.begin(), near.end(), cohort) == near.end()) {
      near.push_back(cohort);
    }
  };
  add(rank);
  for (std::size_t next = 0; next < near.size(); ++next) {
    const RankId leader = matching.cohorts().leader(near[next]);
    const std::vector<Transfer>& transfers = graph_->schedule().program_of(leader).transfers;
    for (TransferId t = 0; t < transfers.size() && near.size() < most; ++t) {
      const MeetingId meeting = matching.meeting_of(leader, t);
      if (meeting == kNone) continue;
      if (transfers[t].peer != kNone) add(transfers[t].peer);
      const auto members = matching.participants(matching.meetings()[meeting]);
      add(members.front().rank != leader ? members.front().rank : members.back().rank);
    }
  }
  return near;
}

}  // namespace streamproof
