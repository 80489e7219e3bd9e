#include "checker/simulate/staged_faults.hpp"

#include <set>

namespace streamproof::staging {
namespace {

// The allocator hands a block on only once each stream that it is marked for has passed its
// release.
void hold_reuse(const Stage& stage, const Pair& pair, std::vector<Hold>& holds) {
  const Program& program = stage.schedule().program_of(pair.rank);
  const CallId release = release_of(program, pair.freed);
  if (release == kNone) return;
  std::set<StreamId> marked;
  for (CallId c = 0; c < release; ++c) {
    const Call& call = program.calls[c];
    if (call.kind == CallKind::RecordStream && call.operand == pair.freed)
      marked.insert(call.stream);
  }
  marked.erase(program.calls[program.buffers[pair.freed].allocation].stream);  // its owner
  const Vertex use = stage.vertex({pair.rank, pair.later}, Phase::Start);
  for (CallId c = release; c-- > 0 && !marked.empty();) {
    const Call& call = program.calls[c];
    const bool queued = call.kind <= CallKind::WaitEvent;  // work, a record or a wait
    const Vertex end = stage.vertex({pair.rank, c}, Phase::End);
    if (queued && marked.erase(call.stream) > 0 && stage.graph().reached(end)) {
      holds.push_back({end, use});
    }
  }
}

// Keeps the holds if a whole run can follow them too.
void try_holds(const Stage& stage, const std::vector<Hold>& holds, Run& run) {
  Direction direction = run.direction;
  direction.holds.insert(direction.holds.end(), holds.begin(), holds.end());
  Run steered = stage.run(std::move(direction));
  if (steered.whole) run = std::move(steered);
}

}  // namespace

CallId release_of(const Program& program, BufferId block) {
  for (CallId c = 0; c < program.calls.size(); ++c) {
    if (program.calls[c].releases() && program.calls[c].operand == block) return c;
  }
  return kNone;
}

std::optional<Run> whole_run(const Stage& stage, Direction direction) {
  for (const bool rendezvous : {true, false}) {
    direction.rendezvous = rendezvous;
    Run run = stage.run(direction);
    if (run.whole) return run;
  }
  return std::nullopt;
}

std::optional<Run> overlapping_run(const Stage& stage, const Pair& pair, Direction direction) {
  const Vertex earlier = stage.vertex({pair.rank, pair.earlier}, Phase::Start);
  const Vertex later = stage.vertex({pair.rank, pair.later}, Phase::Start);
  if (!stage.graph().reached(earlier) || !stage.graph().reached(later)) return std::nullopt;
  direction.holds.push_back(
      {later, stage.vertex({pair.rank, pair.earlier}, Phase::End), kBeat * 5 / 8});
  if (pair.reused_by != kNone) hold_reuse(stage, pair, direction.holds);
  std::optional<Run> run = whole_run(stage, std::move(direction));
  if (!run) return run;

  // The rest only brings the calls close together, in the order in which the story is told.
  std::vector<Hold> story{{earlier, later, kBeat / 2}};
  const CallId release = pair.reused_by == kNone
                             ? kNone
                             : release_of(stage.schedule().program_of(pair.rank), pair.freed);
  if (release != kNone) {
    story.push_back({earlier, stage.vertex({pair.rank, release}, Phase::Start), kBeat / 4});
  }
  try_holds(stage, story, *run);
  if (run->times[later] - run->times[earlier] > 3 * kBeat) {
    try_holds(stage, {{kNone, earlier, run->times[later] - 2 * kBeat}}, *run);
  }
  return run;
}

std::optional<Run> inverted_run(const Stage& stage, const Pair& pair, Direction direction) {
  const Vertex signal = stage.vertex({pair.rank, pair.later}, Phase::End);
  const Vertex earlier = stage.vertex({pair.rank, pair.earlier}, Phase::Start);
  if (!stage.graph().reached(earlier) || !stage.graph().reached(signal)) return std::nullopt;
  if (pair.reused_by != kNone) hold_reuse(stage, pair, direction.holds);
  for (const Phase phase : {Phase::Start, Phase::End}) {
    const Vertex gate = stage.vertex({pair.rank, pair.earlier}, phase);
    Direction gated = direction;
    gated.holds.push_back({signal, gate, kBeat / 4});
    if (std::optional<Run> run = whole_run(stage, std::move(gated))) return run;
  }
  return std::nullopt;
}

std::optional<Run> ordered_run(const Stage& stage, RankId rank, std::span<const RacingPair> pairs,
                               Direction direction) {
  for (const RacingPair& pair : pairs) {
    if (pair.earlier == pair.later) continue;
    direction.holds.push_back({stage.vertex({rank, pair.earlier}, Phase::End),
                               stage.vertex({rank, pair.later}, Phase::Start)});
  }
  return whole_run(stage, std::move(direction));
}

}  // namespace streamproof::staging
