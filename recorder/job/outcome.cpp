#include "recorder/job/outcome.hpp"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <numeric>
#include <tuple>

#include <fmt/core.h>

namespace streamproof::recorder {
namespace {

bool has_worked(const Process& process) {
  return process.is_member || process.is_active;
}

// A launcher, a rank's workers and a script that ran first are processes too.
RankId count_ranks(const EndedJob& ended) {
  std::pair<bool, RankId> largest{false, 1};
  for (const Process& process : ended.processes) {
    largest = std::max(largest, {has_worked(process), process.ranks});
  }
  return ended.started > 1 ? ended.started : largest.second;
}

std::vector<const Process*> process_of_each_rank(const EndedJob& ended, RankId ranks) {
  const auto claim = [](const Process& p) {
    return std::tie(p.is_member, p.is_active, p.end_order);
  };
  std::vector<const Process*> of_rank(ranks);
  for (const Process& process : ended.processes) {
    if (process.ranks != ranks || process.rank >= ranks) continue;
    const Process*& best = of_rank[process.rank];
    if (best == nullptr || claim(*best) < claim(process)) best = &process;
  }
  return of_rank;
}

std::string describe_exit(const SubprocessResult& end) {
  if (end.signal == 0) return fmt::format("failed with exit code {}", end.exit_code);
  return fmt::format("died of signal {} ({})", end.signal, strsignal(end.signal));
}

// None if it was killed. A shell may hide a rank's own exit code, and a rank that of its command.
std::optional<SubprocessResult> end_of(const EndedJob& ended, RankId rank, const Process* process) {
  if (process != nullptr && (process->was_stopped || process->exit_code.value_or(0) != 0)) {
    return SubprocessResult{process->exit_code.value_or(0)};
  }
  const auto command = ended.commands.find(ended.started > 1 ? rank : 0);
  if (command != ended.commands.end()) return command->second;
  if (process == nullptr || ended.was_cut_short) return std::nullopt;
  // The job was stopped before its command was seen to end. Only a signal leaves no exit code.
  return process->exit_code ? SubprocessResult{} : SubprocessResult{128 + SIGKILL, SIGKILL};
}

}  // namespace

void finish_recording(const Job& job, const EndedJob& ended, const Staging& staging,
                      JobResult& result) {
  const RankId ranks = result.ranks = count_ranks(ended);
  const std::vector<const Process*> of_rank = process_of_each_rank(ended, ranks);
  std::vector<RankLog> logs;
  std::vector<RankId> recorded(ranks);
  std::iota(recorded.begin(), recorded.end(), 0);
  if (!result.chosen.empty()) recorded = result.chosen;
  for (const RankId rank : recorded) {
    RankLog& log = logs.emplace_back(RankLog{rank});
    if (const auto end = end_of(ended, rank, of_rank[rank])) log.exit_code = end->exit_code;
    if (of_rank[rank] == nullptr) continue;
    log.writer = of_rank[rank]->pid;
    result.recorder = of_rank[rank]->recorder;
    if (of_rank[rank]->was_stopped) result.stopped.push_back(rank);
  }
  bool has_started = staging.has_rank_files();
  for (const Process& process : ended.processes) {
    has_started = has_started || process.is_active;
    if (process.is_active && std::find(of_rank.begin(), of_rank.end(), &process) == of_rank.end()) {
      logs[0].caveat = "a process besides the ranks uses the GPU, and its work is not recorded";
    }
  }

  const std::vector<LogState> states = staging.finish(logs, ranks);
  const auto fail = [&](RankId rank, std::string_view how) {
    result.errors.emplace_back(Location{job.folder}, fmt::format("rank {} {}", rank, how));
  };
  // A launcher's exit code says nothing of a rank that it has killed, or that ended well.
  const bool has_launcher = ended.started != ranks;
  for (std::size_t at = 0; at < recorded.size(); ++at) {
    const RankId rank = recorded[at];
    const auto end = end_of(ended, rank, of_rank[rank]);
    if (!end) continue;
    if (end->exit_code != 0) {
      const bool is_own = !has_launcher || ended.commands.empty() ||
                          (of_rank[rank] && of_rank[rank]->exit_code == end->exit_code);
      if (is_own) fail(rank, describe_exit(*end));
    } else if (states[at] == LogState::CutOff) {
      fail(rank, "ended before its recording was written out, as after os._exit or on a full disk");
    } else if (states[at] == LogState::Missing) {
      fail(rank,
           "recorded nothing: it never imported torch, or Python ignored PYTHONPATH (-E, -I, -S)");
    }
  }
  if (const auto command = ended.commands.find(0);
      has_launcher && command != ended.commands.end() && command->second.exit_code != 0) {
    result.errors.emplace_back(Location{job.folder},
                               "the command " + describe_exit(command->second));
  }
  if (job.ranks > 1 && job.ranks != ranks && result.errors.empty() && !ended.was_cut_short) {
    result.errors.emplace_back(
        Location{job.folder}, fmt::format("`--ranks` is {}, but the job had {}", job.ranks, ranks));
  }

  const bool failed = ended.was_cut_short || !result.errors.empty();
  result.kept_old_recording = failed && !has_started && staging.would_replace_recording();
  if (!result.kept_old_recording) staging.replace_recording();
}

}  // namespace streamproof::recorder
