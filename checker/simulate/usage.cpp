#include "checker/simulate/usage.hpp"

#include <algorithm>
#include <cmath>

#include "model/time_spans.hpp"

namespace streamproof {
namespace {

TimeSpan step_span(const Schedule& schedule, const Timeline& timeline, RankId rank) {
  const std::vector<Call>& calls = schedule.program_of(rank).calls;
  TimeSpan span;
  if (!schedule.has_measured_times()) span.begin = 0;
  for (CallId c = 0; c < calls.size(); ++c) {
    if (!counts_in_step(schedule, rank, calls[c])) continue;
    span.cover({timeline.at(rank, c, Phase::Start), timeline.at(rank, c, Phase::End)});
  }
  return span;
}

double share_overlapped(double communication, double exposed) {
  return communication > 0 ? (communication - exposed) / communication : 0;
}

Usage rank_usage(const Schedule& schedule, const Timeline& timeline, RankId rank) {
  const std::vector<Call>& calls = schedule.program_of(rank).calls;
  // A profiler sees a communication kernel from its arrival, while it still waits for its peers.
  const bool from_arrival = schedule.has_measured_times();
  Usage usage;
  std::vector<TimeSpan> kernels;
  std::vector<TimeSpan> transfers;
  for (CallId c = 0; c < calls.size(); ++c) {
    const CallTimes times = timeline.of(schedule, rank, c);
    if (is_kernel(schedule.program_of(rank), calls[c])) {
      kernels.push_back({times.start, times.end});
    } else if (calls[c].kind == CallKind::Communication) {
      transfers.push_back({from_arrival ? times.arrival : times.start, times.end});
    } else if (calls[c].kind >= CallKind::StreamSync && calls[c].kind <= CallKind::Query) {
      usage.host_stall += times.end - times.issue;
    }
  }
  // A stream does one thing at a time, so a kernel that runs meanwhile is on another.
  unite(kernels);
  unite(transfers);
  usage.communication = total_time(transfers);
  usage.exposed = usage.communication - shared_time(transfers, kernels);
  usage.overlap = share_overlapped(static_cast<double>(usage.communication),
                                   static_cast<double>(usage.exposed));
  usage.step = step_span(schedule, timeline, rank).length();
  usage.memory = memory_of(schedule, timeline, rank);
  return usage;
}

Usage combine_ranks(const std::vector<RankUsage>& ranks) {
  Usage overall;
  if (ranks.empty()) return overall;
  const auto sum = [&](Nanoseconds Usage::*time) {
    double total = 0;
    for (const RankUsage& rank : ranks) total += static_cast<double>(rank.usage.*time);
    return total;
  };
  for (const auto time : {&Usage::communication, &Usage::exposed, &Usage::host_stall}) {
    overall.*time = std::llround(sum(time) / static_cast<double>(ranks.size()));
  }
  overall.overlap = share_overlapped(sum(&Usage::communication), sum(&Usage::exposed));
  MemoryUsage& most = overall.memory;
  for (const RankUsage& rank : ranks) {
    const MemoryUsage& memory = rank.usage.memory;
    most.declared_bytes = std::max(most.declared_bytes, memory.declared_bytes);
    if (memory.peak_bytes <= most.peak_bytes) continue;
    most.peak_bytes = memory.peak_bytes;
    most.held_bytes = memory.held_bytes;
  }
  return overall;
}

}  // namespace

bool is_kernel(const Program& program, const Call& call) {
  return (call.kind == CallKind::Kernel || call.kind == CallKind::Accumulate) &&
         !program.is_host(call.stream);
}

bool counts_in_step(const Schedule& schedule, RankId rank, const Call& call) {
  return !schedule.has_measured_times() ||
         (call.is_work() && !schedule.program_of(rank).is_host(call.stream));
}

Nanoseconds step_of(const Schedule& schedule, const Timeline& timeline) {
  TimeSpan span;
  for (const RankId rank : timeline.point_index->symmetry.representatives()) {
    span.cover(step_span(schedule, timeline, rank));
  }
  return span.length();
}

JobUsage usage_of(const Schedule& schedule, const Timeline& timeline) {
  const SymmetryClasses& symmetry = timeline.point_index->symmetry;
  std::vector<Usage> of_class;
  of_class.reserve(symmetry.size());
  for (const RankId rank : symmetry.representatives()) {
    of_class.push_back(rank_usage(schedule, timeline, rank));
  }
  JobUsage job;
  for (RankId r = 0; r < schedule.ranks.size(); ++r) {
    if (!schedule.ranks[r].absent) job.ranks.push_back({r, of_class[symmetry.class_of(r)]});
  }
  job.overall = combine_ranks(job.ranks);
  job.overall.step = step_of(schedule, timeline);
  return job;
}

}  // namespace streamproof
