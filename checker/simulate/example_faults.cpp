#include "checker/simulate/example_faults.hpp"

#include "model/order/reuse.hpp"

namespace streamproof::example {
namespace {

void hold_reuse(const ExampleScheduler& scheduler, const CallPair& pair, std::vector<Hold>& holds) {
  auto guards = reuse_guards(scheduler.schedule().program_of(pair.rank));
  const Vertex use = scheduler.vertex({pair.rank, pair.later}, Phase::Start);
  for (const CallId guard : guards[pair.freed]) {
    const Vertex end = scheduler.vertex({pair.rank, guard}, Phase::End);
    if (scheduler.graph().reached(end)) holds.push_back({end, use});
  }
}

// Keeps the holds if a whole run can follow them too.
void try_holds(const ExampleScheduler& scheduler, const std::vector<Hold>& holds, ExampleRun& run) {
  Constraints constraints = run.constraints;
  constraints.holds.insert(constraints.holds.end(), holds.begin(), holds.end());
  ExampleRun steered = scheduler.run(std::move(constraints));
  if (steered.whole) run = std::move(steered);
}

}  // namespace

std::optional<ExampleRun> whole_run(const ExampleScheduler& scheduler, Constraints constraints) {
  for (const bool rendezvous : {true, false}) {
    constraints.rendezvous = rendezvous;
    ExampleRun run = scheduler.run(constraints);
    if (run.whole) return run;
  }
  return std::nullopt;
}

std::optional<ExampleRun> overlapping_run(const ExampleScheduler& scheduler, const CallPair& pair,
                                          Constraints constraints) {
  const Vertex earlier = scheduler.vertex({pair.rank, pair.earlier}, Phase::Start);
  const Vertex later = scheduler.vertex({pair.rank, pair.later}, Phase::Start);
  if (!scheduler.graph().reached(earlier) || !scheduler.graph().reached(later)) return std::nullopt;
  constraints.holds.push_back(
      {later, scheduler.vertex({pair.rank, pair.earlier}, Phase::End), kUnitTime * 5 / 8});
  if (pair.reused_by != kNone) hold_reuse(scheduler, pair, constraints.holds);
  std::optional<ExampleRun> run = whole_run(scheduler, std::move(constraints));
  if (!run) return run;

  // The rest only brings the calls close together, in the order in which a report names them.
  std::vector<Hold> close{{earlier, later, kUnitTime / 2}};
  const CallId release = pair.reused_by == kNone
                             ? kNone
                             : release_of(scheduler.schedule().program_of(pair.rank), pair.freed);
  if (release != kNone) {
    close.push_back({earlier, scheduler.vertex({pair.rank, release}, Phase::Start), kUnitTime / 4});
  }
  try_holds(scheduler, close, *run);
  if (run->times[later] - run->times[earlier] > 3 * kUnitTime) {
    try_holds(scheduler, {{kNone, earlier, run->times[later] - 2 * kUnitTime}}, *run);
  }
  return run;
}

std::optional<ExampleRun> inverted_run(const ExampleScheduler& scheduler, const CallPair& pair,
                                       Constraints constraints) {
  const Vertex signal = scheduler.vertex({pair.rank, pair.later}, Phase::End);
  const Vertex earlier = scheduler.vertex({pair.rank, pair.earlier}, Phase::Start);
  if (!scheduler.graph().reached(earlier) || !scheduler.graph().reached(signal))
    return std::nullopt;
  if (pair.reused_by != kNone) hold_reuse(scheduler, pair, constraints.holds);
  for (const Phase phase : {Phase::Start, Phase::End}) {
    const Vertex held = scheduler.vertex({pair.rank, pair.earlier}, phase);
    Constraints holding = constraints;
    holding.holds.push_back({signal, held, kUnitTime / 4});
    if (std::optional<ExampleRun> run = whole_run(scheduler, std::move(holding))) return run;
  }
  return std::nullopt;
}

std::optional<ExampleRun> ordered_run(const ExampleScheduler& scheduler, RankId rank,
                                      std::span<const RacingPair> pairs, Constraints constraints) {
  for (const RacingPair& pair : pairs) {
    if (pair.earlier == pair.later) continue;
    constraints.holds.push_back({scheduler.vertex({rank, pair.earlier}, Phase::End),
                                 scheduler.vertex({rank, pair.later}, Phase::Start)});
  }
  return whole_run(scheduler, std::move(constraints));
}

}  // namespace streamproof::example
