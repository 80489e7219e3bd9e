#include <algorithm>
#include <unordered_map>

#include "checker/check/hangs/hangs.hpp"

namespace streamproof {
namespace {

// The waits that can hold a call up. A call that never starts waits for no peer, which leaves out
// the cycles that lie behind another hang; and a query never blocks.
HappensBefore::EdgeFilter blocking_edges(const HappensBefore& graph, bool with_rendezvous) {
  return [&graph, with_rendezvous](Vertex source, const Edge& edge) {
    if (edge.reason == Reason::Query || (edge.reason == Reason::Rendezvous && !with_rendezvous))
      return false;
    if (!graph.is_match_set(source)) return true;
    const Point end = graph.point(edge.target);
    return graph.starts(end.rank, end.call);
  };
}

// The shortest cycle through `first`, against the direction of its edges.
std::vector<Vertex> shortest_cycle(const HappensBefore& graph, Vertex first,
                                   const std::vector<std::uint32_t>& component,
                                   const HappensBefore::EdgeFilter& keep) {
  std::unordered_map<Vertex, Vertex> came_from;
  std::vector<Vertex> queue{first};
  for (std::size_t next = 0; !came_from.contains(first); ++next) {
    const Vertex vertex = queue[next];
    for (const Edge& edge : graph.successors(vertex)) {
      if (component[edge.target] != component[first] || !keep(vertex, edge)) continue;
      // The way back must be through a match set, so that `first` is a blocked call.
      if (edge.target == first && !graph.is_match_set(vertex)) continue;
      if (came_from.try_emplace(edge.target, vertex).second) queue.push_back(edge.target);
    }
  }
  std::vector<Vertex> backwards{first};
  for (Vertex v = came_from[first]; v != first; v = came_from[v]) backwards.push_back(v);
  return backwards;
}

Operation operation_at(const HappensBefore& graph, Vertex vertex, Vertex match_set) {
  const Point point = graph.point(vertex);
  TransferId transfer = graph.schedule().call(point).first_transfer();
  while (graph.matching().match_set_of(point.rank, transfer) != graph.match_set(match_set))
    ++transfer;
  return {point.rank, point.call, transfer};
}

// `backwards` follows the waits: an end, its match set, a peer's start, and on to another end.
Finding describe_cycle(const HappensBefore& graph, const std::vector<Vertex>& backwards,
                       bool certain) {
  Finding finding;
  finding.kind = FindingKind::Deadlock;
  finding.hang = Hang{certain};
  std::vector<RankId> ranks;
  for (std::size_t i = 1; i < backwards.size(); ++i) {
    if (!graph.is_match_set(backwards[i])) continue;
    const Operation blocked = operation_at(graph, backwards[i - 1], backwards[i]);
    finding.hang->cycle.push_back({blocked, operation_at(graph, backwards[i + 1], backwards[i])});
    finding.ops.push_back(blocked);
    ranks.push_back(blocked.rank);
  }
  std::sort(ranks.begin(), ranks.end());
  finding.rank = ranks.front();
  finding.rank_count =
      static_cast<std::uint32_t>(std::unique(ranks.begin(), ranks.end()) - ranks.begin());
  return finding;
}

// One cycle for each component that has any, unless it holds a vertex of `explained`.
void add_cycles(const HappensBefore& graph, bool certain, std::vector<Vertex>& explained,
                std::vector<Finding>& findings) {
  const HappensBefore::EdgeFilter keep = blocking_edges(graph, !certain);
  const std::vector<std::uint32_t> component = graph.components(keep);
  std::unordered_map<std::uint32_t, Vertex> lowest_blocked;
  for (MatchSetId m = 0; m < graph.matching().match_sets().size(); ++m) {
    const Vertex match_set = graph.vertex_of_match_set(m);
    for (const Edge& edge : graph.successors(match_set)) {
      if (component[edge.target] != component[match_set] || !keep(match_set, edge)) continue;
      Vertex& lowest = lowest_blocked.try_emplace(component[match_set], edge.target).first->second;
      lowest = std::min(lowest, edge.target);
    }
  }
  for (const Vertex vertex : explained) lowest_blocked.erase(component[vertex]);
  for (const auto& [id, first] : lowest_blocked) {
    findings.push_back(
        describe_cycle(graph, shortest_cycle(graph, first, component, keep), certain));
    explained.push_back(first);
  }
}

}  // namespace

std::vector<Finding> find_cycles(const HappensBefore& graph) {
  std::vector<Finding> findings;
  std::vector<Vertex> explained;
  if (graph.order().size() < graph.size()) add_cycles(graph, true, explained, findings);
  add_cycles(graph, false, explained, findings);
  return findings;
}

}  // namespace streamproof
