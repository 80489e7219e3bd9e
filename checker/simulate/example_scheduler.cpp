#include "checker/simulate/example_scheduler.hpp"

#include <algorithm>

namespace streamproof::example {
namespace {

Nanoseconds median_duration(const Schedule& schedule) {
  std::vector<Nanoseconds> durations;
  for (const auto& program : schedule.programs) {
    for (const Call& call : program->calls) {
      if (call.is_work() && call.duration > 0) durations.push_back(call.duration);
    }
  }
  if (durations.empty()) return 0;
  const auto middle = durations.begin() + durations.size() / 2;
  std::nth_element(durations.begin(), middle, durations.end());
  return *middle;
}

// Longer work stays longer, but none is too short for its name or crowds out the rest.
std::vector<Nanoseconds> lengths_before_ends(const HappensBefore& graph,
                                             const std::vector<MinDuration>& min_durations) {
  const auto median = static_cast<double>(median_duration(graph.schedule()));
  std::vector<Nanoseconds> lengths(graph.size());
  for (const RankId rank : graph.matching().symmetry().representatives()) {
    const std::vector<Call>& calls = graph.schedule().program_of(rank).calls;
    for (CallId id = 0; id < calls.size(); ++id) {
      if (!calls[id].is_work()) continue;
      const double share = median > 0 ? static_cast<double>(calls[id].duration) / median : 1;
      lengths[graph.vertex(rank, id, Phase::End)] =
          static_cast<Nanoseconds>(kUnitTime * std::clamp(share, 0.625, 1.5));
    }
  }
  for (const MinDuration& least : min_durations) {
    Nanoseconds& length = lengths[graph.vertex(least.call.rank, least.call.call, Phase::End)];
    length = std::max(length, least.length);
  }
  return lengths;
}

}  // namespace

bool is_incidental(const HappensBefore& graph, const Edge& edge) {
  if (edge.reason != Reason::Wait || graph.is_match_set(edge.target)) return false;
  const Point point = graph.point(edge.target);
  return graph.schedule().call(point).incidental;
}

CallTimes ExampleRun::of(RankId rank, CallId call) const {
  const Vertex end = graph->vertex(rank, call, Phase::End);
  return {times[graph->vertex(rank, call, Phase::Issue)],
          times[graph->vertex(rank, call, Phase::Start)],
          times[end] == CallTimes::kNever ? CallTimes::kNever : ready[end], times[end]};
}

ExampleScheduler::ExampleScheduler(std::shared_ptr<const Schedule> schedule,
                                   SymmetryClasses symmetry)
    : schedule_(std::move(schedule)),
      matching_(*schedule_, std::move(symmetry)),
      graph_(*schedule_, matching_) {}

// The longest path to each vertex, in Kahn's order. Holds that close a cycle leave it unreached.
ExampleRun ExampleScheduler::run(Constraints constraints) const {
  const auto binds = [&](const Edge& edge) {
    if (edge.reason == Reason::Rendezvous) return constraints.rendezvous;
    return constraints.incidental_waits || !is_incidental(graph_, edge);
  };
  std::vector<Hold> holds = constraints.holds;
  std::sort(holds.begin(), holds.end(),
            [](const Hold& a, const Hold& b) { return a.earlier < b.earlier; });

  std::vector<std::uint32_t> awaited(graph_.size());
  std::vector<Nanoseconds> floors(graph_.size());
  for (Vertex v = 0; v < graph_.size(); ++v) {
    awaited[v] += graph_.reached(v) ? 0 : 1;
    for (const Edge& edge : graph_.successors(v)) awaited[edge.target] += binds(edge) ? 1 : 0;
  }
  for (const Hold& hold : holds) {
    if (hold.earlier == kNone) floors[hold.later] = std::max(floors[hold.later], hold.lag);
    if (hold.earlier != kNone) ++awaited[hold.later];
  }

  const std::vector<Nanoseconds> lengths = lengths_before_ends(graph_, constraints.min_durations);
  std::vector<Nanoseconds> times(graph_.size(), CallTimes::kNever);
  std::vector<Nanoseconds> ready(graph_.size());
  std::vector<Vertex> queue;
  for (Vertex v = 0; v < graph_.size(); ++v) {
    if (awaited[v] == 0) queue.push_back(v);
  }
  for (std::size_t next = 0; next < queue.size(); ++next) {
    const Vertex v = queue[next];
    times[v] = std::max(ready[v] + lengths[v], floors[v]);
    for (const Edge& edge : graph_.successors(v)) {
      if (!binds(edge)) continue;
      ready[edge.target] = std::max(ready[edge.target], times[v]);
      if (--awaited[edge.target] == 0) queue.push_back(edge.target);
    }
    auto hold = std::partition_point(holds.begin(), holds.end(),
                                     [&](const Hold& other) { return other.earlier < v; });
    for (; hold != holds.end() && hold->earlier == v; ++hold) {
      floors[hold->later] = std::max(floors[hold->later], times[v] + hold->lag);
      if (--awaited[hold->later] == 0) queue.push_back(hold->later);
    }
  }
  return {&graph_, std::move(constraints), std::move(times), std::move(ready),
          queue.size() == graph_.order().size()};
}

}  // namespace streamproof::example
