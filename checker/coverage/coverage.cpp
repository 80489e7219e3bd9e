#include "checker/coverage/coverage.hpp"

#include <algorithm>
#include <set>

#include "checker/check/rank_analysis.hpp"
#include "model/schedule/rewriter.hpp"

namespace streamproof {
namespace {

void add_streams(const Program& program, const Limits& limits, Coverage& coverage) {
  Clocks clocks(program, limits.memory_bytes);
  std::vector<CallId> ticks(program.streams.size());  // one more than each stream's latest work
  for (CallId id = 0; id < program.calls.size(); ++id) {
    const Call& call = program.calls[id];
    clocks.step();
    if (!call.is_work() || makes_communicator(program, id)) continue;
    const Clock clock = clocks.of_stream(call.stream);
    for (std::size_t s = 0; s < ticks.size() && !coverage.overlaps; ++s) {
      coverage.overlaps = ticks[s] > clock[s];
    }
    ticks[call.stream] = id + 1;
  }
  std::set<StreamId> used;
  for (std::size_t s = 0; s < ticks.size(); ++s) {
    if (ticks[s] > 0 && !program.is_host(s)) used.insert(program.original_of(s));
  }
  coverage.streams = std::max(coverage.streams, used.size());
}

bool protects(const Call& call) {
  return (call.is_wait() && !call.incidental) || call.kind == CallKind::RecordStream;
}

Program without_waits_of(StatementId statement, const Program& program) {
  ProgramRewriter rewriter(program);
  for (CallId id = 0; id < program.calls.size(); ++id) {
    const Call& call = program.calls[id];
    protects(call) && call.statement == statement ? rewriter.remove(id) : rewriter.copy(id);
  }
  return std::move(rewriter).finish();
}

// `whole` may have candidates that other ranks rule out.
bool has_new_error(const RankReport& report, const RankReport& whole) {
  return std::ranges::any_of(report.findings.all(), [&](const auto& found) {
    return is_error(found.first.kind) && !whole.findings.all().contains(found.first);
  });
}

}  // namespace

Coverage coverage_of(const Schedule& schedule, const Limits& limits, const Poll& poll,
                     std::uint64_t budget) {
  Coverage coverage{.concurrency = concurrency_of(schedule, limits)};
  std::set<StatementId> needed;
  for (const auto& program : schedule.programs) {
    add_streams(*program, limits, coverage);
    std::set<StatementId> untried;
    for (const Call& call : program->calls) {
      if (protects(call) && !needed.contains(call.statement)) untried.insert(call.statement);
    }
    std::optional<RankReport> whole;
    for (const StatementId statement : untried) {
      if (budget < program->calls.size()) {
        coverage.all_waits_tried = false;
        break;
      }
      budget -= program->calls.size();
      if (poll) poll();
      if (!whole) whole = analyse(*program, limits);
      const Program bare = without_waits_of(statement, *program);
      if (has_new_error(analyse(bare, limits), *whole)) needed.insert(statement);
    }
  }
  coverage.needed_waits.assign(needed.begin(), needed.end());
  return coverage;
}

}  // namespace streamproof
