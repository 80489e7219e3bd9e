#include "model/order/graph.hpp"

#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/filtered_graph.hpp>
#include <boost/graph/strong_components.hpp>

namespace streamproof {
namespace {

using Graph = boost::compressed_sparse_row_graph<boost::directedS, boost::no_property, Edge,
                                                 boost::no_property, Vertex, std::uint32_t>;

struct EdgeList {
  std::vector<std::pair<Vertex, Vertex>> ends;
  std::vector<Edge> edges;

  void add(Vertex source, Vertex target, Reason reason) {
    ends.emplace_back(source, target);
    edges.push_back({target, reason});
  }
};

void add_program(const Program& program, Vertex first, EdgeList& list) {
  const auto link = [&](StreamId, Vertex point, Vertex earlier, Reason reason) {
    list.add(first + earlier, first + point, reason);
  };
  for_each_point(program, link, [](StreamId, Vertex) {});
}

// Across ranks only data orders. Calls that do not match never end, so all of their waits are real.
void add_match_set(const HappensBefore& graph, MatchSetId id, EdgeList& list) {
  const MatchSet& match_set = graph.matching().match_sets()[id];
  if (match_set.state == MatchSet::State::Unmatched) return;
  const bool mismatched = match_set.state == MatchSet::State::Mismatched;
  const auto reason = [&](bool data) {
    return data || mismatched ? Reason::Data : Reason::Rendezvous;
  };
  const Vertex hub = graph.vertex_of_match_set(id);
  for (const auto& [rank, index] : graph.matching().participants(match_set)) {
    if (index == kNone) continue;
    const Transfer& transfer = graph.schedule().program_of(rank).transfers[index];
    list.add(graph.vertex(rank, transfer.call, Phase::Start), hub,
             reason(gives_data(transfer, rank)));
    list.add(hub, graph.vertex(rank, transfer.call, Phase::End),
             reason(takes_data(transfer, rank)));
  }
}

struct KeptEdges {
  const Graph* graph = nullptr;
  const HappensBefore::EdgeFilter* keep = nullptr;

  bool operator()(const Graph::edge_descriptor& edge) const {
    return (*keep)(boost::source(edge, *graph), (*graph)[edge]);
  }
};

}  // namespace

struct HappensBefore::Storage {
  Graph graph;

  Storage(const EdgeList& list, Vertex vertices)
      : graph(boost::edges_are_unsorted_multi_pass, list.ends.begin(), list.ends.end(),
              list.edges.begin(), vertices) {}
};

HappensBefore::HappensBefore(const Schedule& schedule, const Matching& matching,
                             const Limit& operations)
    : schedule_(&schedule),
      matching_(&matching),
      points_(schedule, matching.symmetry(), operations) {
  const std::uint64_t calls = matching.symmetry().calls(schedule);
  EdgeList list;
  list.ends.reserve(5 * calls);
  list.edges.reserve(5 * calls);
  for (const RankId rank : matching.symmetry().representatives()) {
    add_program(schedule.program_of(rank), points_.first(rank), list);
  }
  for (MatchSetId m = 0; m < matching.match_sets().size(); ++m) add_match_set(*this, m, list);

  reached_.resize(points_.size() + matching.match_sets().size());
  storage_ = std::make_unique<Storage>(list, static_cast<Vertex>(size()));
  list = {};
  sort_topologically();
}

HappensBefore::~HappensBefore() = default;

std::span<const Edge> HappensBefore::successors(Vertex vertex) const {
  const Graph& graph = storage_->graph;
  const auto [first, last] = boost::out_edges(vertex, graph);
  if (first == last) return {};
  return {&graph[*first], boost::out_degree(vertex, graph)};  // a row's bundles lie side by side
}

std::vector<std::uint32_t> HappensBefore::components(const EdgeFilter& keep) const {
  const Graph& graph = storage_->graph;
  const boost::filtered_graph<Graph, KeptEdges> kept(graph, KeptEdges{&graph, &keep});
  std::vector<std::uint32_t> component(size());
  boost::strong_components(
      kept, boost::make_iterator_property_map(component.begin(), get(boost::vertex_index, graph)));
  return component;
}

// Kahn's algorithm. Boost's own sort throws at a cycle, and here the part before one is wanted.
void HappensBefore::sort_topologically() {
  std::vector<std::uint32_t> awaited(size());
  for (Vertex v = 0; v < size(); ++v) {
    for (const Edge& edge : successors(v))
      awaited[edge.target] += edge.reason != Reason::Rendezvous ? 1 : 0;
  }
  const SymmetryClasses& symmetry = matching_->symmetry();
  for (const RankId rank : symmetry.representatives()) {
    if (matching_->all_matched()) break;
    const std::vector<Transfer>& transfers = schedule_->program_of(rank).transfers;
    for (TransferId t = 0; t < transfers.size(); ++t) {
      const MatchSetId m = matching_->match_set_of(rank, t);
      if (m == kNone || matching_->match_sets()[m].state != MatchSet::State::Matched) {
        ++awaited[vertex(rank, transfers[t].call, Phase::End)];  // for something that never comes
      }
    }
  }

  order_.reserve(size());
  for (Vertex v = 0; v < size(); ++v) {
    if (awaited[v] == 0) order_.push_back(v);
  }
  for (std::size_t next = 0; next < order_.size(); ++next) {
    reached_[order_[next]] = true;
    for (const Edge& edge : successors(order_[next])) {
      if (edge.reason != Reason::Rendezvous && --awaited[edge.target] == 0)
        order_.push_back(edge.target);
    }
  }
}

}  // namespace streamproof
