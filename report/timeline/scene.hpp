// Draws one run: times come from its clock, and arrows from the edges of its graph.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "checker/simulate/timeline.hpp"
#include "model/finding.hpp"
#include "model/order/graph.hpp"
#include "report/timeline/string_table.hpp"

namespace streamproof::report::timeline {

// A call to single out. With kNone for the call, it stands for one that the rank never makes.
struct MarkedCall {
  CallRef call;
  char letter = 0;
  std::string subtitle;  // in place of the usual one
};

// An arrow that is no edge of the graph.
struct ExtraArrow {
  ArrowKind kind = ArrowKind::Missing;
  CallRef from;
  CallRef to;
  std::string label;
};

// Memory that gets rows of its own.
struct WatchedRange {
  RankId rank = 0;
  MemoryRange range;
  BufferId reused_by = kNone;
};

struct ScenePlan {
  const HappensBefore* graph = nullptr;
  std::function<CallTimes(RankId, CallId)> clock;
  bool to_scale = false;
  bool incidental_waits = true;

  std::vector<RankId> ranks;  // beside those of the marked calls; like ranks are drawn once
  std::vector<MarkedCall> marked_calls;
  std::vector<ExtraArrow> extra_arrows;
  std::optional<WatchedRange> watch;
  // If the second marked call starts before the first has ended, what a band says about that.
  std::string overlap;
  std::set<StatementId> blamed;

  std::size_t most_bars = 0;
  std::size_t most_rows = 0;
};

Scene draw_scene(const ScenePlan& plan, StringTable& strings);

}  // namespace streamproof::report::timeline
