#include "report/dot.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "api/diagnostics/describe.hpp"
#include "model/order/graph.hpp"
#include "report/text/style.hpp"

namespace streamproof::report {
namespace {

std::string dot_string(const std::vector<std::string>& lines) {
  std::string text = "\"";
  for (const std::string& line : lines) {
    if (&line != lines.data()) text += "\\n";
    for (const char c : printable(line)) {
      if (c == '"' || c == '\\') text += '\\';
      text += c == '&' ? "&amp;" : std::string(1, c);  // Graphviz expands entities in any label
    }
  }
  return text + "\"";
}

std::string_view edge_attributes(Reason reason) {
  switch (reason) {
    case Reason::Sequence: return "weight=8";
    case Reason::Issue: return "color=gray50, style=dotted";
    case Reason::Wait: return "color=blue, label=wait";
    case Reason::Query: return "color=blue, label=query";
    case Reason::DefaultStream: return "color=gray50, label=\"default stream\"";
    case Reason::Communicator: return "color=darkgreen, label=communicator";
    default: return "color=darkgreen, style=dashed, constraint=false";
  }
}

class DotWriter {
 public:
  explicit DotWriter(const HappensBefore& graph) : graph_(graph), run_(graph.schedule()) {}

  std::string write(const std::string& title) {
    text_ = fmt::format("digraph {} {{\n  node [shape=box];\n", dot_string({title}));
    const SymmetryClasses& symmetry = graph_.matching().symmetry();
    for (const RankId rank : symmetry.representatives()) {
      add_nodes(symmetry.ranks_like(rank));
      add_edges(rank);
    }
    for (MatchSetId m = 0; m < graph_.matching().match_sets().size(); ++m) add_match_set(m);
    return text_ + "}\n";
  }

 private:
  struct EdgeSource {
    CallId call;
    Reason reason;
  };

  static bool drawn(const Call& call) { return call.kind <= CallKind::Query; }

  static StreamId lane(const Program& program, const Call& call) {
    return call.kind == CallKind::StreamSync ? program.host_of(call) : call.stream;
  }

  void add_nodes(const std::vector<RankId>& ranks) {
    const RankId rank = ranks.front();
    const Program& program = run_.program_of(rank);
    std::map<StreamId, std::string> lanes;
    for (CallId id = 0; id < program.calls.size(); ++id) {
      const Call& call = program.calls[id];
      if (!drawn(call)) continue;
      const OperationView view = describe(run_, {rank, id});
      std::vector<std::string> where = view.loops;
      where.insert(where.begin(), fmt::format("line {}", view.site.line));
      const bool ends = graph_.reached(graph_.vertex(rank, id, Phase::End));
      std::vector<std::string> label{view.name, join(where, ", ")};
      if (!ends) label.emplace_back(graph_.starts(rank, id) ? "never ends" : "never starts");
      lanes[lane(program, call)] +=
          fmt::format("      r{}c{} [label={}{}{}];\n", rank, id, dot_string(label),
                      call.is_work() ? "" : ", shape=oval", ends ? "" : ", color=red");
    }
    text_ += fmt::format("  subgraph cluster_r{} {{\n    label={};\n", rank,
                         dot_string({describe_ranks(ranks)}));
    for (const auto& [stream, nodes] : lanes) {
      text_ += fmt::format("    subgraph cluster_r{}s{} {{\n      label={};\n{}    }}\n", rank,
                           stream, dot_string({run_.label(program, stream)}), nodes);
    }
    text_ += "  }\n";
  }

  // A vertex that belongs to no node, such as the host's issuing of a call, hands its sources on.
  void add_edges(RankId rank) {
    const Program& program = run_.program_of(rank);
    std::map<Vertex, std::vector<EdgeSource>> arriving;
    std::set<std::pair<CallId, StreamId>> written;  // a lane that follows a node once always does
    for (CallId id = 0; id < program.calls.size(); ++id) {
      const Call& call = program.calls[id];
      for (const Phase phase : {Phase::Issue, Phase::Start, Phase::End}) {
        const Vertex vertex = graph_.vertex(rank, id, phase);
        std::vector<EdgeSource> sources = std::move(arriving[vertex]);
        arriving.erase(vertex);
        if (phase == Phase::End && drawn(call)) {
          for (const auto& [from, reason] : sources) {
            if (!written.emplace(from, lane(program, call)).second && reason != Reason::Wait)
              continue;
            text_ += fmt::format("  r{0}c{1} -> r{0}c{2} [{3}];\n", rank, from, id,
                                 edge_attributes(reason));
          }
          sources = {{id, Reason::Sequence}};
        }
        propagate(vertex, sources, arriving);
      }
    }
  }

  void propagate(Vertex vertex, const std::vector<EdgeSource>& sources,
                 std::map<Vertex, std::vector<EdgeSource>>& arriving) const {
    for (const Edge& edge : graph_.successors(vertex)) {
      if (graph_.is_match_set(edge.target)) continue;
      std::vector<EdgeSource>& known = arriving[edge.target];
      for (const auto& [call, reason] : sources) {
        const auto same = [from = call](const EdgeSource& source) { return source.call == from; };
        if (std::any_of(known.begin(), known.end(), same)) continue;
        known.push_back({call, reason == Reason::Sequence ? edge.reason : reason});
      }
    }
  }

  // An arrow in leaves the start of a call, and an arrow out comes to the end of one.
  void add_match_set(MatchSetId id) {
    const MatchSet& match_set = graph_.matching().match_sets()[id];
    if (match_set.size < 2) return;
    const bool matched = match_set.state == MatchSet::State::Matched;
    std::vector<std::string> label{fmt::format(
        "{} #{}", run_.text(run_.communicators[match_set.communicator].name), match_set.index)};
    if (!matched)
      label.emplace_back(match_set.state == MatchSet::State::Mismatched ? "mismatched"
                                                                        : "unmatched");
    text_ += fmt::format("  m{} [label={}, shape=diamond, color={}];\n", id, dot_string(label),
                         matched ? "darkgreen" : "red");
    for (const auto& [rank, index] : graph_.matching().participants(match_set)) {
      if (index == kNone) continue;
      const Transfer& transfer = run_.program_of(rank).transfers[index];
      const std::string_view direction = !takes_data(transfer, rank)  ? "forward"
                                         : gives_data(transfer, rank) ? "both"
                                                                      : "back";
      text_ += fmt::format("  r{}c{} -> m{} [dir={}, {}];\n", rank, transfer.call, id, direction,
                           edge_attributes(Reason::Data));
    }
  }

  const HappensBefore& graph_;
  const Schedule& run_;
  std::string text_;
};

}  // namespace

std::string dot(const Schedule& run, const std::string& title, bool fold, const Limits& limits) {
  const Matching matching(run, fold ? SymmetryClasses::of(run) : SymmetryClasses::singletons(run));
  return DotWriter(HappensBefore(run, matching, limits.operations)).write(title);
}

}  // namespace streamproof::report
