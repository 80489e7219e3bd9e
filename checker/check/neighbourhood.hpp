// The part of the graph that belongs to one rank and a few that it talks to. Most paths that leave
// a rank come back through those, and following them there does not cost more with more ranks.
#pragma once

#include <utility>
#include <vector>

#include "model/order/graph.hpp"

namespace streamproof {

class Neighbourhood {
 public:
  explicit Neighbourhood(const HappensBefore& graph);

  // Becomes that of `rank`, with at most this many symmetry classes.
  void centre_on(RankId rank, std::size_t most_classes);

  // The edges that order, each after all those into its source.
  const std::vector<std::pair<Vertex, Vertex>>& edges() const { return edges_; }
  // A number for each vertex of the whole graph. Whoever uses them leaves them zero.
  std::vector<CallId>& ticks() { return ticks_; }

 private:
  std::vector<std::size_t> classes_near(RankId rank, std::size_t most) const;

  const HappensBefore* graph_;
  std::vector<std::uint32_t> positions_;  // of each vertex in the graph's order
  // For each symmetry class, its edges from match sets: a large set has too many to search.
  std::vector<std::vector<std::pair<Vertex, Vertex>>> received_;
  std::vector<std::pair<Vertex, Vertex>> edges_;
  std::vector<CallId> ticks_;
};

}  // namespace streamproof
