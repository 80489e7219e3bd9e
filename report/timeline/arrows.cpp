#include <algorithm>
#include <utility>

#include "checker/simulate/example_scheduler.hpp"
#include "report/timeline/bar_words.hpp"
#include "report/timeline/scene_draft.hpp"

namespace streamproof::report::timeline {
namespace {

// The edges between the streams of one rank.
class WaitArrows {
 public:
  WaitArrows(SceneDraft& draft, const RankRows& rank_rows)
      : draft_(draft), graph_(*draft.plan.graph), rank_rows_(rank_rows) {}

  void draw() {
    const auto points = static_cast<PointId>(rank_rows_.streams.size());
    if (points == 0) return;
    find_following_bars();
    const Vertex first = graph_.vertex(rank_rows_.rank, 0, Phase::Issue);
    // What each stream last did or waited for. An arrow from a stream without either says nothing.
    std::vector<PointId> news(rank_rows_.rows.size(), kNone);
    std::vector<BarId> preceding(rank_rows_.rows.size(), kNone);
    std::vector<bool> awaited(points);
    std::map<std::pair<StreamId, StreamId>, PointId> told;
    for (PointId point = 0; point < points; ++point) {
      const StreamId stream = rank_rows_.streams[point];
      const bool works = phase_of(point) == Phase::End && call_at(point).is_work();
      if (works) preceding[stream] = rank_rows_.bars[call_of(point)];
      if (works || awaited[point]) news[stream] = point;
      for (const Edge& edge : graph_.successors(first + point)) {
        if (!is_drawn(edge)) continue;
        const PointId target = edge.target - first;
        const StreamId waiter = rank_rows_.streams[target];
        if (waiter == stream) continue;
        if (news[stream] == kNone && !rank_rows_.marked_calls.contains(call_of(target))) continue;
        awaited[target] = true;
        // A tie that nobody asked for is drawn once for each thing that it waits for.
        const auto [last, fresh] = told.try_emplace({stream, waiter}, news[stream]);
        const bool repeats = !fresh && std::exchange(last->second, news[stream]) == news[stream];
        const bool asked = edge.reason == Reason::Wait || edge.reason == Reason::Query;
        if (!repeats || (asked && call_at(target).kind != CallKind::DeviceSync)) {
          add(point, preceding[stream], target, edge.reason);
        }
      }
    }
  }

 private:
  const Call& call_at(PointId point) const { return rank_rows_.program->calls[call_of(point)]; }

  bool is_drawn(const Edge& edge) const {
    if (!draft_.plan.incidental_waits && example::is_incidental(graph_, edge)) return false;
    return edge.reason == Reason::Wait || edge.reason == Reason::Query ||
           edge.reason == Reason::DefaultStream || edge.reason == Reason::Communicator;
  }

  void find_following_bars() {
    std::vector<BarId> next(rank_rows_.rows.size(), kNone);
    following_.resize(rank_rows_.streams.size());
    for (auto point = static_cast<PointId>(following_.size()); point-- > 0;) {
      const StreamId stream = rank_rows_.streams[point];
      const BarId bar = rank_rows_.bars[call_of(point)];
      if (phase_of(point) == Phase::End && (bar != kNone || call_at(point).is_work())) {
        next[stream] = bar;
      }
      following_[point] = next[stream];
    }
  }

  Nanoseconds time_of(PointId point) const {
    const CallTimes times = draft_.plan.clock(rank_rows_.rank, call_of(point));
    return phase_of(point) == Phase::End ? times.end : times.arrival;
  }

  void add(PointId source, BarId source_bar, PointId target, Reason reason) {
    const ScenePlan& plan = draft_.plan;
    const CallRef waiter{rank_rows_.rank, call_of(target)};
    Arrow arrow;
    arrow.from = {rank_rows_.rows[rank_rows_.streams[source]], time_of(source), source_bar};
    arrow.to = {rank_rows_.rows[rank_rows_.streams[target]], time_of(target), following_[target]};
    if (!plan.to_scale && phase_of(target) == Phase::End) {
      arrow.to.time = plan.clock(waiter.rank, waiter.call).start;  // a marked wait has a length
    }
    if (arrow.from.row == kNone || arrow.to.row == kNone) return;
    if (arrow.from.time < draft_.scene.begin || arrow.to.time < arrow.from.time ||
        arrow.to.time > draft_.scene.end) {
      return;
    }
    std::string name = name_of(draft_.run, waiter);
    if (reason == Reason::DefaultStream || reason == Reason::Communicator) {
      arrow.kind = ArrowKind::Rule;
      name =
          reason == Reason::Communicator ? "the communicator's order" : "the default stream's tie";
    } else if (plan.blamed.contains(call_at(target).statement) &&
               arrow.from.time == arrow.to.time) {
      arrow.kind = ArrowKind::Blamed;
      arrow.labelled = !std::exchange(blamed_once_, true);
      name = "the costly wait";
    }
    arrow.name = draft_.strings.text(name);
    arrow.source = draft_.strings.source(draft_.run, call_at(target).statement);
    draft_.scene.arrows.push_back(arrow);
  }

  SceneDraft& draft_;
  const HappensBefore& graph_;
  const RankRows& rank_rows_;
  std::vector<BarId> following_;  // for each point, the next bar of its stream
  bool blamed_once_ = false;
};

// From a send's start to its receive's end. Those of collectives would hide all else.
void draw_messages(SceneDraft& draft) {
  const Matching& matching = draft.plan.graph->matching();
  for (const MatchSet& match_set : matching.match_sets()) {
    const std::span<const Participant> ends = matching.participants(match_set);
    if (match_set.state != MatchSet::State::Matched || ends.size() != 2) continue;
    const auto bar_at = [&](const Participant& end) {
      const Transfer& transfer = draft.run.program_of(end.rank).transfers[end.transfer];
      return transfer.point_to_point() ? draft.bar_of({end.rank, transfer.call}) : kNone;
    };
    const BarId from = bar_at(ends[0]);
    const BarId to = bar_at(ends[1]);
    if (from == kNone || to == kNone) continue;
    const Bar& send = draft.scene.bars[from];
    const Bar& receive = draft.scene.bars[to];
    if (send.completion == Completion::NeverStarts || receive.completion != Completion::Ends)
      continue;
    if (send.row == receive.row || send.begin > receive.end) continue;
    draft.scene.arrows.push_back({ArrowKind::Rule,
                                  {send.row, send.begin, from},
                                  {receive.row, receive.end, to},
                                  draft.strings.text("a message"),
                                  false,
                                  receive.source});
  }
}

void draw_link(SceneDraft& draft, const ExtraArrow& link) {
  const BarId from = draft.bar_of(link.from);
  const BarId to = draft.bar_of(link.to);
  if (from == kNone || to == kNone) return;
  const Bar& a = draft.scene.bars[from];
  const Bar& b = draft.scene.bars[to];
  Arrow arrow{link.kind, {a.row, a.end, from}, {b.row, b.begin, to}};
  if (link.kind == ArrowKind::Behind) {
    if (a.row == b.row) return;  // its place in the row says so
    arrow.from.time = a.begin;
    arrow.to.time = b.end;
  } else if (link.kind == ArrowKind::Differs) {
    const Nanoseconds begin = std::max(a.begin, b.begin);
    const Nanoseconds end = std::min(a.end, b.end);
    if (begin < end) arrow.from.time = arrow.to.time = begin + (end - begin) / 2;
  }
  arrow.name = draft.strings.text(link.label);
  arrow.labelled = !link.label.empty();
  draft.scene.arrows.push_back(arrow);
}

}  // namespace

void draw_arrows(SceneDraft& draft) {
  for (const auto& [rank, rank_rows] : draft.rows_by_rank) WaitArrows(draft, rank_rows).draw();
  draw_messages(draft);
  for (const ExtraArrow& link : draft.plan.extra_arrows) draw_link(draft, link);
}

}  // namespace streamproof::report::timeline
