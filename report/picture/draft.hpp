// A scene while it is drawn. scene.cpp makes its rows and bars, and the functions below the rest.
#pragma once

#include <map>

#include "report/picture/scene.hpp"

namespace streamproof::report::picture {

// The leader of a cohort that is drawn.
struct Performer {
  RankId rank = 0;
  const Program* program = nullptr;
  std::vector<StreamId> streams;  // of each point, as the ordering rules place it
  std::vector<RowId> rows;        // of each stream, or kNone
  std::vector<BarId> bars;        // of each call, or kNone
  std::map<CallId, const Mark*> marks;
  BarId absence = kNone;

  StreamId stream_of(CallId call) const { return streams[point_of(call, Phase::End)]; }
};

struct Draft {
  const Script& script;
  const Schedule& run;
  Lexicon& lexicon;
  Scene scene;
  std::map<RankId, Performer> performers;

  // Of any member of a cohort; null if that is not drawn.
  const Performer* performer(RankId rank) const {
    const Cohorts& cohorts = script.graph->matching().cohorts();
    const auto found = performers.find(cohorts.leader(cohorts.cohort_of(rank)));
    return found == performers.end() ? nullptr : &found->second;
  }
  BarId bar_of(CallRef call) const {
    const Performer* drawn = performer(call.rank);
    return drawn == nullptr ? kNone : call.call == kNone ? drawn->absence : drawn->bars[call.call];
  }
};

void draw_arrows(Draft& draft);
void draw_memory(Draft& draft, const Watch& watch);

}  // namespace streamproof::report::picture
