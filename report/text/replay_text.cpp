#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "api/diagnostics/describe.hpp"
#include "report/text/text.hpp"
#include "report/words/replay_words.hpp"

namespace streamproof::report {
namespace {

using Lines = std::vector<std::string>;

// `all_reduce on reduction (zero2.yaml:18, b=0)`
std::string place_call(const Schedule& run, const Operation& op) {
  const OperationView view = describe(run, op);
  const Program& program = run.program_of(op.rank);
  const auto transfers = program.transfers_of(op.call);
  const Call& call = program.calls[op.call];
  std::string text = transfers.size() == 1 ? describe_transfer(run, transfers[0]) : view.name;
  if (!program.is_host(call.stream) || call.is_work()) text += " on " + view.stream;
  Lines where{file_and_line(view.site.file, view.site.line)};
  where.insert(where.end(), view.loops.begin(), view.loops.end());
  return fmt::format("{} ({})", text, join(where, ", "));
}

std::string explain_stamp(const Schedule& run, RankId rank, replay::Cell stamp) {
  std::string origin = "a mix of stamps";
  if (const auto writer = stamp_writer(run, rank, stamp))
    origin = "from " + place_call(run, *writer);
  if (stamp == replay::kUnwritten) origin = "what it held before any write";
  if (stamp == replay::kPoison) origin = "the poison of a freed block";
  return fmt::format("{}  {}", stamp_digits(stamp), origin);
}

void add_forcing(const replay::ReplayOutcome& outcome, Lines& lines) {
  const replay::Forcing& forcing = outcome.forcing;
  if (forcing.aim != replay::Forcing::Aim::Invert) return;
  lines.push_back("gate before   " + place_call(*forcing.run, {forcing.rank, forcing.earlier}));
  lines.push_back("signal after  " + place_call(*forcing.run, {forcing.rank, forcing.later}));
  if (!outcome.rank_placement) return;
  constexpr std::array kStates{"was never reached", "could not open, and expired",
                               "expired, but only after the later transfer had read its input",
                               "was opened by the signal"};
  lines.push_back(fmt::format("the gate on rank {} {}", forcing.rank,
                              kStates.at(static_cast<std::size_t>(outcome.delay_state))));
}

void add_damage(const Schedule& run, const replay::Corruption& damage, Lines& lines) {
  const replay::WrongRange& first = damage.first;
  const std::string when = first.call == kNone
                               ? "at the end"
                               : fmt::format("{} by {}", first.reads ? "read" : "overwritten",
                                             describe(run, {first.rank, first.call}).name);
  lines.push_back(fmt::format("first wrong range: {} on rank {}, {}",
                              range_name(run, first.rank, first.range), first.rank, when));
  lines.push_back("  should hold  " + explain_stamp(run, first.rank, first.expected));
  lines.push_back("  holds        " + explain_stamp(run, first.rank, first.found));
  std::string reach = "the damage reached " + describe_ranks(damage.ranks);
  if (const auto& lasting = damage.lasting) {
    reach += fmt::format("; at the end, {} on rank {} is wrong",
                         range_name(run, lasting->rank, lasting->range), lasting->rank);
  }
  lines.push_back(reach);
}

void add_standstill(const Schedule& run, const replay::StoppedRanks& stop, Lines& lines) {
  const RankId rank = stop.ranks.front();
  const std::string who = describe_ranks(stop.ranks);
  const std::vector<Call>& calls = run.program_of(rank).calls;
  if (stop.host != kNone) {
    lines.push_back(
        fmt::format("{}: the host is blocked in {}", who, place_call(run, {rank, stop.host})));
  } else if (!calls.empty() && calls.back().kind == CallKind::Abort) {
    lines.push_back(who + ": the host stopped at a failed assertion");
  } else {
    lines.push_back(who + (stop.finished ? ": ran to the end" : ": the host issued all its calls"));
  }
  for (const CallId call : stop.pending)
    lines.push_back("  stuck in " + place_call(run, {rank, call}));
}

Tone tone_of(replay::ReplayVerdict verdict) {
  if (verdict == replay::ReplayVerdict::Confirmed) return Tone::Error;
  return verdict == replay::ReplayVerdict::Inconclusive ? Tone::Warning : Tone::Good;
}

}  // namespace

Lines replay_details(const ReplayReport& report, const Replayed& replayed) {
  constexpr std::size_t kMostStandstills = 16;
  const replay::ReplayOutcome& outcome = replayed.outcome;
  const Schedule& run = *outcome.forcing.run;
  Lines lines;
  add_forcing(outcome, lines);
  if (outcome.damage) add_damage(run, *outcome.damage, lines);
  const std::size_t shown = std::min(outcome.standstills.size(), kMostStandstills);
  for (std::size_t s = 0; s < shown; ++s) add_standstill(run, outcome.standstills[s], lines);
  if (shown < outcome.standstills.size()) lines.emplace_back("--format json lists the other ranks");
  if (outcome.runs > 1) {
    lines.push_back(fmt::format("confirmed in {} of {} runs", outcome.confirmations, outcome.runs));
  }
  for (const std::string& note : replay_notes(report, replayed)) lines.push_back("note: " + note);
  return lines;
}

std::string describe_platform(const ReplayReport& report) {
  std::set<replay::RankPlacement> placements;
  for (const Replayed& replayed : report.replays) {
    if (replayed.outcome.rank_placement) placements.insert(*replayed.outcome.rank_placement);
  }
  if (placements.empty()) return "nothing was run";
  const replay::Platform& platform = report.platform;
  Lines parts{platform.gpu.empty() ? "CPU threads"
                                   : fmt::format("{}, driver {}, NCCL {}", platform.gpu,
                                                 platform.driver, platform.nccl)};
  constexpr std::array kPlacements{
      "", "a device for each rank", "ranks share a device through NCCL_HOSTID",
      "ranks share a device through NCCL_MULTI_RANK_GPU_ENABLE", "one rank alone"};
  placements.erase(replay::RankPlacement::Threads);
  for (const auto placement : placements)
    parts.emplace_back(kPlacements.at(static_cast<std::size_t>(placement)));
  parts.emplace_back(report.full_size ? "buffers at full size" : "buffers scaled down");
  return join(parts, "; ");
}

std::string to_text(const ReplayReport& report, const Style& style) {
  std::string text;
  for (const Replayed& replayed : report.replays) {
    std::string label(to_string(replayed.outcome.verdict()));
    if (replayed.finding) label += fmt::format("[{}]", to_string(replayed.finding->kind));
    text += fmt::format("{}: {}\n", style(tone_of(replayed.outcome.verdict()), label),
                        style(Tone::Strong, printable(summarise(replayed))));
    for (const std::string& line : replay_details(report, replayed))
      text += "  " + printable(line) + '\n';
    text += '\n';
  }
  std::string subject = to_string(report.heading);
  if (report.against) subject += " against " + to_string(*report.against);
  text += fmt::format("{}: {} ({})\n", printable(subject),
                      style(tone_of(report.verdict()), to_string(report.verdict())),
                      printable(describe_platform(report)));
  for (const std::string& refusal : report.platform.refusals) {
    text += "  could not share a GPU, " + printable(refusal) + '\n';
  }
  for (const Caveat& caveat : report.caveats())
    text += "  caveat: " + printable(caveat.text) + '\n';
  return text;
}

}  // namespace streamproof::report
