#include "checker/check/neighbourhood.hpp"

#include <algorithm>

namespace streamproof {

Neighbourhood::Neighbourhood(const HappensBefore& graph)
    : graph_(&graph),
      positions_(graph.size()),
      received_(graph.matching().symmetry().size()),
      ticks_(graph.size()) {
  for (std::uint32_t position = 0; position < graph.order().size(); ++position) {
    const Vertex vertex = graph.order()[position];
    positions_[vertex] = position;
    if (!graph.is_match_set(vertex)) continue;
    for (const Edge& edge : graph.successors(vertex)) {
      if (edge.reason == Reason::Rendezvous) continue;
      const RankId rank = graph.point(edge.target).rank;
      received_[graph.matching().symmetry().class_of(rank)].emplace_back(vertex, edge.target);
    }
  }
}

void Neighbourhood::centre_on(RankId rank, std::size_t most_classes) {
  edges_.clear();
  for (const std::size_t class_id : classes_near(rank, most_classes)) {
    const RankId representative = graph_->matching().symmetry().representative(class_id);
    const auto calls =
        static_cast<CallId>(graph_->schedule().program_of(representative).calls.size());
    const Vertex end = graph_->vertex(representative, calls, Phase::Issue);
    for (Vertex vertex = graph_->vertex(representative, 0, Phase::Issue); vertex < end; ++vertex) {
      if (!graph_->reached(vertex)) continue;
      for (const Edge& edge : graph_->successors(vertex)) {
        if (edge.reason != Reason::Rendezvous) edges_.emplace_back(vertex, edge.target);
      }
    }
    edges_.insert(edges_.end(), received_[class_id].begin(), received_[class_id].end());
  }
  std::stable_sort(edges_.begin(), edges_.end(), [&](const auto& a, const auto& b) {
    return positions_[a.first] < positions_[b.first];
  });
}

// Breadth first. Of a collective, the root and one other member stand for them all.
std::vector<std::size_t> Neighbourhood::classes_near(RankId rank, std::size_t most) const {
  const Matching& matching = graph_->matching();
  std::vector<std::size_t> near;
  const auto add = [&](RankId other) {
    const std::size_t class_id = matching.symmetry().class_of(other);
    if (near.size() < most && std::find(near.begin(), near.end(), class_id) == near.end()) {
      near.push_back(class_id);
    }
  };
  add(rank);
  for (std::size_t next = 0; next < near.size(); ++next) {
    const RankId representative = matching.symmetry().representative(near[next]);
    const std::vector<Transfer>& transfers =
        graph_->schedule().program_of(representative).transfers;
    for (TransferId t = 0; t < transfers.size() && near.size() < most; ++t) {
      const MatchSetId match_set = matching.match_set_of(representative, t);
      if (match_set == kNone) continue;
      if (transfers[t].peer != kNone) add(transfers[t].peer);
      const auto members = matching.participants(matching.match_sets()[match_set]);
      add(members.front().rank != representative ? members.front().rank : members.back().rank);
    }
  }
  return near;
}

}  // namespace streamproof
