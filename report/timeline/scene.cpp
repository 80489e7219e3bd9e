#include "report/timeline/scene.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "checker/simulate/example_scheduler.hpp"
#include "model/order/points.hpp"
#include "report/timeline/bar_words.hpp"
#include "report/timeline/scene_draft.hpp"

namespace streamproof::report::timeline {
namespace {

constexpr Nanoseconds kNever = CallTimes::kNever;

// A call that may get a bar.
struct BarCandidate {
  RankRows* rank_rows;
  CallId call;
  bool marked;
  Nanoseconds begin;
  Nanoseconds start;
  Nanoseconds end;

  StreamId stream() const { return rank_rows->stream_of(call); }
};

class SceneDrawer {
 public:
  SceneDrawer(const ScenePlan& plan, StringTable& strings)
      : plan_(plan),
        symmetry_(plan.graph->matching().symmetry()),
        draft_{plan, plan.graph->schedule(), strings},
        scene_(draft_.scene) {}

  Scene draw() && {
    scene_.to_scale = plan_.to_scale;
    marker();
    for (auto& [rank, rank_rows] : draft_.rows_by_rank) add_candidates(rank_rows);
    add_rows();
    keep_window();
    add_bars();
    draw_arrows(draft_);
    add_overlap();
    if (plan_.watch) draw_memory(draft_, *plan_.watch);
    focus();
    return std::move(scene_);
  }

 private:
  RankRows& add_rank(RankId member) {
    const RankId rank = symmetry_.representative_of(member);
    const auto [place, fresh] = draft_.rows_by_rank.try_emplace(rank);
    RankRows& rank_rows = place->second;
    if (!fresh) return rank_rows;
    const Program& program = draft_.run.program_of(rank);
    rank_rows.rank = rank;
    rank_rows.program = &program;
    rank_rows.rows.assign(program.streams.size(), kNone);
    rank_rows.bars.assign(program.calls.size(), kNone);
    for_each_point(
        program, [](auto... /*link*/) {},
        [&](StreamId stream, PointId) { rank_rows.streams.push_back(stream); });
    return rank_rows;
  }

  void marker() {
    for (const MarkedCall& marked_call : plan_.marked_calls) {
      add_rank(marked_call.call.rank).marked_calls.try_emplace(marked_call.call.call, &marked_call);
    }
    for (const RankId rank : plan_.ranks) add_rank(rank);
  }

  void add_candidates(RankRows& rank_rows) {
    const std::vector<Call>& calls = rank_rows.program->calls;
    for (CallId id = 0; id < calls.size(); ++id) {
      const Call& call = calls[id];
      const bool marked = rank_rows.marked_calls.contains(id);
      const bool blocks = call.is_wait() && rank_rows.stream_of(id) == rank_rows.program->host;
      if (!call.is_work() && !blocks && !marked) continue;
      const CallTimes times = plan_.clock(rank_rows.rank, id);
      Nanoseconds begin = call.is_work() ? times.arrival : blocks ? times.issue : times.start;
      if (blocks && !marked && times.end == begin) continue;
      if (!call.is_work() && !blocks && plan_.to_scale) begin = times.end;
      const bool awaits_peers = plan_.to_scale && call.is_work() && times.end != kNever;
      candidates_.push_back(
          {&rank_rows, id, marked, begin, awaits_peers ? times.start : begin, times.end});
      last_ = std::max({last_, begin, times.end});
      hangs_ = hangs_ || times.end == kNever;
    }
  }

  // A stream that only passes waits on has a row too, or its arrows would be lost.
  static void add_relays(const RankRows& rank_rows, std::set<std::pair<RankId, StreamId>>& used) {
    for (const Call& call : rank_rows.program->calls) {
      if (call.kind == CallKind::WaitStream || call.kind == CallKind::WaitEvent) {
        used.emplace(rank_rows.rank, call.stream);
      }
    }
  }

  void add_rows() {
    std::set<std::pair<RankId, StreamId>> used;
    std::set<std::pair<RankId, StreamId>> shown;
    for (const BarCandidate& candidate : candidates_) {
      (candidate.marked ? shown : used).emplace(candidate.rank_rows->rank, candidate.stream());
    }
    for (const auto& [rank, rank_rows] : draft_.rows_by_rank) {
      add_relays(rank_rows, used);
      if (rank_rows.marked_calls.contains(kNone)) shown.emplace(rank, rank_rows.program->host);
    }
    std::size_t hidden = 0;
    for (const auto& row : used) {
      if (shown.size() < plan_.most_rows) shown.insert(row);
      hidden += shown.contains(row) ? 0 : 1;
    }
    for (const auto& [rank, stream] : shown) {
      RankRows& rank_rows = draft_.rows_by_rank.at(rank);
      rank_rows.rows[stream] = static_cast<RowId>(scene_.rows.size());
      scene_.rows.push_back({describe_ranks(symmetry_.members(symmetry_.class_of(rank))),
                             legible(draft_.run.label(*rank_rows.program, stream)), false, rank});
    }
    std::erase_if(candidates_, [](const BarCandidate& candidate) {
      return candidate.rank_rows->rows[candidate.stream()] == kNone;
    });
    if (hidden > 0) {
      scene_.omissions.push_back(fmt::format("not drawn: {}, past the limit of {}",
                                             counted(hidden, "more lane"), plan_.most_rows));
    }
  }

  // Past the limit, what begins nearest in order to the first mark is kept, or else the start.
  void keep_window() {
    std::vector<std::size_t> order;
    for (std::size_t c = 0; c < candidates_.size(); ++c) {
      if (candidates_[c].begin != kNever) order.push_back(c);
    }
    if (order.size() <= plan_.most_bars) return;
    std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
      return candidates_[a].begin < candidates_[b].begin;
    });
    const std::size_t centre = std::find_if(order.begin(), order.end(),
                                            [&](std::size_t c) { return candidates_[c].marked; }) -
                               order.begin();
    const std::size_t first = centre == order.size()
                                  ? 0
                                  : std::min(centre - std::min(centre, plan_.most_bars / 2),
                                             order.size() - plan_.most_bars);
    const std::size_t past = first + plan_.most_bars;
    scene_.begin = first == 0 ? 0 : candidates_[order[first]].begin;
    if (past < order.size()) cut_ = candidates_[order[past]].begin;
    for (std::size_t i = 0; i < order.size(); ++i) {
      BarCandidate& candidate = candidates_[order[i]];
      const bool reaches_in =
          i < first && (candidate.end == kNever || candidate.end > scene_.begin);
      if ((i < first || i >= past) && !reaches_in && !candidate.marked) candidate.call = kNone;
    }
    std::erase_if(candidates_,
                  [](const BarCandidate& candidate) { return candidate.call == kNone; });
    scene_.omissions.push_back(fmt::format(
        "this is a window: {} of {} operations are drawn, {}", plan_.most_bars, order.size(),
        centre == order.size() ? "from the start" : "around the marked ones"));
  }

  Nanoseconds time_unit() const {
    return plan_.to_scale ? std::max<Nanoseconds>(last_ / 8, 1000) : example::kUnitTime;
  }
  Nanoseconds stuck_end() const { return last_ + time_unit() * 7 / 4; }

  // What never starts is lined up behind the standstill.
  void queue(Bar& bar) {
    bar.completion = Completion::NeverStarts;
    bar.begin = bar.start = stuck_end() + time_unit() + queued_[bar.row]++ * time_unit() * 3 / 2;
    bar.end = bar.begin + time_unit() * 11 / 8;
  }

  BarId add(Bar bar, const MarkedCall* marked_call) {
    if (marked_call != nullptr) {
      bar.marked = true;
      bar.letter = marked_call->letter;
      if (!marked_call->subtitle.empty()) bar.subtitle = draft_.strings.text(marked_call->subtitle);
    }
    scene_.bars.push_back(bar);
    return static_cast<BarId>(scene_.bars.size() - 1);
  }

  void add_bars() {
    // In each row, the last bar if it stands for calls that never start, and for how many.
    std::map<RowId, std::pair<BarId, std::size_t>> folds;
    std::vector<std::pair<BarId, std::size_t>> folded;
    for (const BarCandidate& candidate : candidates_) {
      RankRows& rank_rows = *candidate.rank_rows;
      const RowId row = rank_rows.rows[candidate.stream()];
      const auto fold = folds.find(row);
      if (fold != folds.end() && !candidate.marked) {
        ++fold->second.second;
        continue;
      }
      if (fold != folds.end()) folded.push_back(folds.extract(fold).mapped());
      Bar bar = bar_for(draft_.run, {rank_rows.rank, candidate.call}, draft_.strings);
      bar.row = row;
      bar.begin = candidate.begin;
      bar.start = candidate.start;
      bar.end = candidate.end == kNever ? stuck_end() : candidate.end;
      if (candidate.end == kNever) bar.completion = Completion::NeverEnds;
      if (candidate.begin == kNever) queue(bar);
      const BarId id =
          add(bar, candidate.marked ? rank_rows.marked_calls.at(candidate.call) : nullptr);
      rank_rows.bars[candidate.call] = id;
      if (candidate.begin == kNever && !candidate.marked) folds[row] = {id, 0};
    }
    for (const auto& [row, fold] : folds) folded.push_back(fold);
    for (const auto& [id, more] : folded) {
      if (more > 0)
        scene_.bars[id].subtitle = draft_.strings.text(fmt::format("and {} more", more));
    }
    for (auto& [rank, rank_rows] : draft_.rows_by_rank) {
      if (!rank_rows.marked_calls.contains(kNone)) continue;
      Bar bar{rank_rows.rows[rank_rows.program->host], BarKind::Call};
      bar.name = draft_.strings.text("no matching call");
      queue(bar);
      rank_rows.absence = add(bar, rank_rows.marked_calls.at(kNone));
    }
    for (const Bar& bar : scene_.bars) scene_.end = std::max(scene_.end, bar.end);
    if (cut_) scene_.end = *cut_;
    scene_.end = std::max(scene_.end, scene_.begin + 1);
    if (hangs_ && !cut_) scene_.bands.push_back({last_, last_, 0, "nothing moves after this"});
  }

  void add_overlap() {
    if (plan_.overlap.empty()) return;
    const Bar& a = scene_.bars[draft_.bar_of(plan_.marked_calls[0].call)];
    const Bar& b = scene_.bars[draft_.bar_of(plan_.marked_calls[1].call)];
    // Where the second is over before the first starts, there is only that instant to mark.
    const Nanoseconds end = std::min(a.end, b.end);
    scene_.bands.push_back({std::min(std::max(a.start, b.start), end), end, std::min(a.row, b.row),
                            legible(plan_.overlap)});
  }

  void focus() {
    scene_.focus_begin = scene_.begin;
    scene_.focus_end = scene_.end;
    if (plan_.to_scale || plan_.marked_calls.empty()) return;
    Nanoseconds begin = scene_.end;
    Nanoseconds end = scene_.begin;
    for (const Bar& bar : scene_.bars) {
      if (!bar.marked || scene_.rows[bar.row].memory) continue;
      // A wait may have begun long before what it waits for.
      const bool long_wait = bar.kind == BarKind::Wait || bar.completion == Completion::NeverEnds;
      begin =
          std::min(begin, long_wait ? std::max(bar.begin, bar.end - 3 * time_unit()) : bar.begin);
      end = std::max(
          end, bar.completion == Completion::Ends ? bar.end + time_unit() * 3 / 2 : scene_.end);
    }
    scene_.focus_begin = std::max(scene_.begin, begin - 2 * time_unit());
    scene_.focus_end = std::min(scene_.end, end);
    if (scene_.focus_end - scene_.focus_begin >= 6 * time_unit()) return;
    scene_.focus_begin =
        std::max(scene_.begin, std::min(scene_.focus_begin, scene_.end - 6 * time_unit()));
    scene_.focus_end = scene_.focus_begin + 6 * time_unit();
  }

  const ScenePlan& plan_;
  const SymmetryClasses& symmetry_;
  SceneDraft draft_;
  Scene& scene_;
  std::vector<BarCandidate> candidates_;
  std::map<RowId, Nanoseconds> queued_;
  Nanoseconds last_ = 0;  // the last time at which anything happens
  bool hangs_ = false;
  std::optional<Nanoseconds> cut_;  // where the window ends, if the run goes on
};

}  // namespace

Scene draw_scene(const ScenePlan& plan, StringTable& strings) {
  return SceneDrawer(plan, strings).draw();
}

}  // namespace streamproof::report::timeline
