#include "report/words/replay_words.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "api/diagnostics/describe.hpp"

namespace streamproof::report {
namespace {

using replay::VerdictReason;
using Aim = replay::Forcing::Aim;

std::string_view name_of_call(const Schedule& run, RankId rank, CallId call) {
  return run.text(run.program_of(rank).calls[call].name);
}

std::string summarise_damage(const Schedule& run, const replay::WrongRange& wrong) {
  const std::string range = range_name(run, wrong.rank, wrong.range);
  if (wrong.call == kNone) return fmt::format("{} ended with wrong data", range);
  return fmt::format("{} found {} in {}", name_of_call(run, wrong.rank, wrong.call),
                     wrong.found == replay::kPoison ? "poison" : "wrong data", range);
}

std::string summarise_clean_run(const Replayed& replayed) {
  switch (replayed.outcome.forcing.aim) {
    case Aim::Hang: return "every rank ran to its end";
    case Aim::AfterFree: return "no work touched a freed block, and the data is right";
    default: return "there is no finding to force, and the data of one run is right";
  }
}

void note_placement(const replay::Forcing& forcing, std::vector<std::string>& notes) {
  if (!forcing.placement) return;
  const auto block = [&](BufferId id) {
    const Schedule& run = *forcing.run;
    const CallId allocation = run.program_of(forcing.rank).buffers[id].allocation;
    const OperationView view = describe(run, {forcing.rank, allocation});
    return fmt::format("{} (line {}{}{})", buffer_name(run, forcing.rank, id), view.site.line,
                       view.loops.empty() ? "" : ", ", join(view.loops, ", "));
  };
  notes.push_back(fmt::format(
      "this placement was chosen: {} lies over the freed {}, as the allocator may put it",
      block(forcing.placement->later), block(forcing.placement->freed)));
}

void note_hang(const ReplayReport& report, const Replayed& replayed,
               std::vector<std::string>& notes) {
  if (replayed.outcome.reason == VerdictReason::HungInRendezvous) {
    notes.emplace_back(
        "this assumes that no call ends until all its peers have started, as with large messages "
        "in NCCL; with senders and roots that do not wait, the run ended");
  }
  if (replayed.outcome.verdict() != replay::ReplayVerdict::Confirmed) return;
  if (replayed.outcome.forcing.aim == Aim::Hang && report.platform.backend == "cpu" &&
      replayed.finding && replayed.finding->kind == FindingKind::CollectiveMismatch) {
    notes.emplace_back(
        "on CPU threads, calls that differ never end; NCCL may also crash, or deliver wrong data");
  }
}

}  // namespace

std::string summarise(const Replayed& replayed) {
  const replay::ReplayOutcome& outcome = replayed.outcome;
  switch (outcome.reason) {
    case VerdictReason::WaitsHeld: return "the schedule's own waits held, and the data is right";
    case VerdictReason::Harmless: return "the two operations changed places, and the data is right";
    case VerdictReason::RanClean: return summarise_clean_run(replayed);
    case VerdictReason::NoOrder:
      return "this fault is in the reference run too, so no order can show it";
    case VerdictReason::OperationMissing:
      return "the other schedule has no " + outcome.forcing.missing;
    case VerdictReason::CheckIncomplete:
      return "the check found nothing to force, but it is incomplete";
    case VerdictReason::Unforceable:
      return "the rules allow this order, but NCCL may wait and prevent it";
    case VerdictReason::NotForced:
      return "the rules allow this order, but it could not be forced here";
    case VerdictReason::InvertedUnseen:
      return "the operations overlapped, but that changed no data";
    case VerdictReason::OtherDamage: return "data came out wrong, but not through this finding";
    case VerdictReason::Unfinished: return "the run hung before it could show anything";
    case VerdictReason::NoHang:
      return "NCCL let the calls through this time, which it does not promise";
    case VerdictReason::NeedsPeers:
      return "this needs all the ranks, and they could not all be run";
    case VerdictReason::BackendFailed: return "the back end failed: " + outcome.failure;
    case VerdictReason::WrongData:
      return summarise_damage(*outcome.forcing.run, outcome.damage->first);
    case VerdictReason::Hung:
    case VerdictReason::HungInRendezvous: break;
  }
  return "the run hung";
}

std::vector<std::string> replay_notes(const ReplayReport& report, const Replayed& replayed) {
  const replay::ReplayOutcome& outcome = replayed.outcome;
  std::vector<std::string> notes;
  if (!outcome.rank_placement) return notes;
  note_placement(outcome.forcing, notes);
  note_hang(report, replayed, notes);
  if (outcome.delay == replay::DelayPlace::BeforeEnd) {
    notes.emplace_back("the later operation needs the start of the transfer, so its end was held");
  }
  if (outcome.rank_placement == replay::RankPlacement::Alone) {
    notes.push_back(fmt::format(
        "rank {} ran alone, with out-of-place single-rank collectives; that shows nothing about "
        "the order between ranks",
        outcome.forcing.rank));
  }
  if (!replayed.finding && report.against) {
    notes.emplace_back(
        "INPUT has no finding with these settings; --against-set changes only the other spec");
  }
  return notes;
}

std::string stamp_digits(replay::Cell stamp) {
  return fmt::format("{:016x}", stamp);
}

std::optional<Operation> stamp_writer(const Schedule& run, RankId rank, replay::Cell stamp) {
  const CallId call = replay::writer_of(stamp);
  if (call >= run.program_of(rank).calls.size()) return std::nullopt;
  return Operation{rank, call};
}

}  // namespace streamproof::report
