// The happens-before graph of a whole schedule, kept as a Boost compressed_sparse_row_graph.
//
// Each call of each class's representative has three vertices, one for each Phase. Each match set
// has one, between the starts and the ends of its calls. An edge means that its target comes later.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "model/order/matching.hpp"
#include "model/order/points.hpp"

namespace streamproof {

using Vertex = std::uint32_t;

struct Edge {
  Vertex target = 0;
  Reason reason = Reason::Sequence;
};

// The schedule and the matching must outlive it.
class HappensBefore {
 public:
  HappensBefore(const Schedule& schedule, const Matching& matching,
                const Limit& operations = Limits().operations);
  HappensBefore(const HappensBefore&) = delete;
  HappensBefore& operator=(const HappensBefore&) = delete;
  ~HappensBefore();

  const Schedule& schedule() const { return *schedule_; }
  const Matching& matching() const { return *matching_; }

  std::size_t size() const { return reached_.size(); }
  // Any member of a symmetry class gives its representative's vertex.
  Vertex vertex(RankId rank, CallId call, Phase phase) const {
    return points_.of(rank, call, phase);
  }
  Vertex vertex_of_match_set(MatchSetId match_set) const { return points_.size() + match_set; }
  bool is_match_set(Vertex vertex) const { return vertex >= points_.size(); }
  MatchSetId match_set(Vertex vertex) const { return vertex - points_.size(); }
  Point point(Vertex vertex) const { return points_.at(vertex); }  // of one that is no match set

  // Rendezvous edges are among these, though they order nothing.
  std::span<const Edge> successors(Vertex vertex) const;

  // The vertices that a run can get to, in an order that agrees with every edge but Rendezvous.
  // Left out are the ends of calls that are not matched, cycles, and all that lies behind them.
  const std::vector<Vertex>& order() const { return order_; }
  bool reached(Vertex vertex) const { return reached_[vertex]; }
  bool starts(RankId rank, CallId call) const { return reached(vertex(rank, call, Phase::Start)); }

  // The strongly connected component of each vertex, over the edges that `keep` accepts.
  using EdgeFilter = std::function<bool(Vertex source, const Edge& edge)>;
  std::vector<std::uint32_t> components(const EdgeFilter& keep) const;

 private:
  struct Storage;

  void sort_topologically();

  const Schedule* schedule_;
  const Matching* matching_;
  PointIndex points_;
  std::unique_ptr<Storage> storage_;
  std::vector<Vertex> order_;
  std::vector<bool> reached_;
};

}  // namespace streamproof
