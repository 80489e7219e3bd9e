#include <algorithm>

#include <fmt/core.h>

#include "report/timeline/bar_words.hpp"
#include "report/timeline/scene_draft.hpp"

namespace streamproof::report::timeline {
namespace {

struct BarAccess {
  BarId bar;
  Access access;
};

// A write says more than a read.
std::optional<Access> watched_access(const Program& program, CallId call,
                                     const WatchedRange& watch) {
  const Access watched{watch.range.buffer, AccessMode::Read, watch.range.begin, watch.range.end};
  std::optional<Access> found;
  for (const Access& access : program.accesses_of(call)) {
    if (!access.overlaps(watched) && access.buffer != watch.reused_by) continue;
    if (!found || access.writes()) found = access;
  }
  return found;
}

}  // namespace

void draw_memory(SceneDraft& draft, const WatchedRange& watch) {
  constexpr std::size_t kMostRows = 4;
  const RankRows& rank_rows = *draft.rank_rows(watch.rank);
  Scene& scene = draft.scene;
  std::map<RowId, std::vector<BarAccess>> accesses;
  std::set<RowId> shown;
  for (CallId call = 0; call < rank_rows.bars.size(); ++call) {
    const BarId id = rank_rows.bars[call];
    if (id == kNone || scene.bars[id].completion == Completion::NeverStarts) continue;
    const std::optional<Access> access = watched_access(*rank_rows.program, call, watch);
    if (!access) continue;
    accesses[scene.bars[id].row].push_back({id, *access});
    if (scene.bars[id].marked) shown.insert(scene.bars[id].row);
  }
  for (const auto& [row, some] : accesses) {
    if (shown.size() < kMostRows) shown.insert(row);
  }
  if (shown.size() < accesses.size()) {
    scene.omissions.push_back(fmt::format("not drawn: the memory's use by {}",
                                          counted(accesses.size() - shown.size(), "more stream")));
  }

  const std::string memory = range_name(draft.run, watch.rank, watch.range);
  for (const RowId row : shown) {
    const auto own = static_cast<RowId>(scene.rows.size());
    scene.rows.push_back(
        {legible("memory of " + memory), scene.rows[row].name, true, rank_rows.rank});
    for (const auto& [id, access] : accesses.at(row)) {
      const TextId buffer = draft.strings.text(buffer_name(draft.run, watch.rank, access.buffer));
      if (scene.bars[id].marked) scene.bars[id].subtitle = buffer;
      Bar bar = scene.bars[id];
      bar.row = own;
      bar.kind = access.writes() ? BarKind::Write : BarKind::Read;
      bar.subtitle = bar.name;
      std::string words(verb_of(access.mode));
      if (watch.reused_by != kNone)
        words += access.buffer == watch.reused_by ? " new block" : " old block";
      bar.name = draft.strings.text(words);
      scene.bars.push_back(bar);
    }
  }
}

}  // namespace streamproof::report::timeline
