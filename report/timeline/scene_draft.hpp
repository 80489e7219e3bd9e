// A scene while it is drawn. scene.cpp makes its rows and bars, and the functions below the rest.
#pragma once

#include <map>

#include "report/timeline/scene.hpp"

namespace streamproof::report::timeline {

// The representative of a symmetry class that is drawn.
struct RankRows {
  RankId rank = 0;
  const Program* program = nullptr;
  std::vector<StreamId> streams;  // of each point, as the ordering rules place it
  std::vector<RowId> rows;        // of each stream, or kNone
  std::vector<BarId> bars;        // of each call, or kNone
  std::map<CallId, const MarkedCall*> marked_calls;
  BarId absence = kNone;

  StreamId stream_of(CallId call) const { return streams[point_of(call, Phase::End)]; }
};

struct SceneDraft {
  const ScenePlan& plan;
  const Schedule& run;
  StringTable& strings;
  Scene scene;
  std::map<RankId, RankRows> rows_by_rank;

  // Of any member of a symmetry class; null if that is not drawn.
  const RankRows* rank_rows(RankId rank) const {
    const SymmetryClasses& symmetry = plan.graph->matching().symmetry();
    const auto found = rows_by_rank.find(symmetry.representative_of(rank));
    return found == rows_by_rank.end() ? nullptr : &found->second;
  }
  BarId bar_of(CallRef call) const {
    const RankRows* drawn = rank_rows(call.rank);
    return drawn == nullptr ? kNone : call.call == kNone ? drawn->absence : drawn->bars[call.call];
  }
};

void draw_arrows(SceneDraft& draft);
void draw_memory(SceneDraft& draft, const WatchedRange& watch);

}  // namespace streamproof::report::timeline
