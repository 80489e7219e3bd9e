#include "checker/check/incidental_syncs.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "model/schedule/rewriter.hpp"

namespace streamproof {
namespace {

bool has_incidental_wait(const std::shared_ptr<const Program>& program) {
  return std::any_of(program->calls.begin(), program->calls.end(),
                     [](const Call& call) { return call.incidental; });
}

// A blocking call is its work and then its wait.
bool is_work_of_wait(const Call& work, const Call& wait) {
  return wait.implicit && work.is_work() && work.kind != CallKind::Communication &&
         work.stream == wait.stream && work.statement == wait.statement && work.frame == wait.frame;
}

void remove_incidental_waits(ProgramRewriter& rewriter) {
  const std::vector<Call>& calls = rewriter.old().calls;
  for (CallId id = 0; id < calls.size(); ++id) {
    // That a blocking call has finished its own work is no accident.
    const bool finished = id + 1 < calls.size() && calls[id + 1].incidental &&
                          is_work_of_wait(calls[id], calls[id + 1]);
    calls[id].incidental ? rewriter.remove(id) : rewriter.copy(id, !finished);
  }
}

class IncidentalWaits {
 public:
  explicit IncidentalWaits(const Program& program)
      : program_(&program), for_stream_(program.streams.size()) {
    for (CallId id = 0; id < program.calls.size(); ++id) {
      const Call& wait = program.calls[id];
      if (!wait.incidental) continue;
      all_.push_back(id);
      (wait.kind == CallKind::DeviceSync ? for_device_ : for_stream_[wait.stream]).push_back(id);
    }
  }

  // The first between the two that is for the earlier one's stream, or else any.
  CallId between(CallId earlier, CallId later) const {
    const auto first_of = [&](const std::vector<CallId>& waits) {
      const auto next = std::upper_bound(waits.begin(), waits.end(), earlier);
      return next != waits.end() && *next < later ? *next : kNone;
    };
    const CallId own =
        std::min(first_of(for_device_), first_of(for_stream_[program_->calls[earlier].stream]));
    return own != kNone ? own : first_of(all_);
  }

 private:
  const Program* program_;
  std::vector<CallId> all_;
  std::vector<CallId> for_device_;
  std::vector<std::vector<CallId>> for_stream_;
};

std::tuple<bool, StatementId, StatementId> statements_of_fault(const Finding& finding) {
  const Program& program = finding.run->program_of(finding.ops.front().rank);
  return {is_race(finding.kind), program.calls[finding.ops.front().call].statement,
          program.calls[finding.ops.back().call].statement};
}

void keep_redundant_in_both(std::vector<Finding>& findings, const std::vector<Finding>& bare) {
  std::set<std::tuple<bool, StatementId, StatementId>> redundant;
  for (const Finding& finding : bare) {
    if (finding.kind == FindingKind::RedundantSync) redundant.insert(statements_of_fault(finding));
  }
  std::erase_if(findings, [&](const Finding& finding) {
    return finding.kind == FindingKind::RedundantSync &&
           !redundant.contains(statements_of_fault(finding));
  });
}

}  // namespace

void judge_incidental_syncs(const std::shared_ptr<const Schedule>& schedule,
                            std::vector<Finding>& findings, const FindFaults& find_faults) {
  if (std::none_of(schedule->programs.begin(), schedule->programs.end(), has_incidental_wait)) {
    return;
  }
  const auto bare = std::make_shared<const Schedule>(rewrite(*schedule, remove_incidental_waits));
  std::vector<Finding> bare_findings = find_faults(bare);
  // The calls of another order of issue have other ids.
  std::erase_if(bare_findings, [&](const Finding& finding) { return finding.run != bare; });
  keep_redundant_in_both(findings, bare_findings);

  std::set<std::tuple<bool, StatementId, StatementId>> reported;
  std::uint32_t next_cause = 0;
  for (const Finding& finding : findings) {
    next_cause = std::max(next_cause, finding.cause + 1);
    if (is_memory_fault(finding.kind)) reported.insert(statements_of_fault(finding));
  }
  std::set<std::uint32_t> causes;
  std::map<const Program*, IncidentalWaits> waits;
  for (Finding& finding : bare_findings) {
    if (!is_memory_fault(finding.kind) || reported.contains(statements_of_fault(finding))) continue;
    const Operation later = finding.ops.back();
    const Program& program = schedule->program_of(later.rank);
    const IncidentalWaits& own = waits.try_emplace(&program, program).first->second;
    const CallId wait = own.between(finding.ops.front().call, later.call);
    if (wait == kNone || !causes.insert(finding.cause).second) continue;
    finding.hidden = finding.kind;
    finding.kind = FindingKind::IncidentalSync;
    finding.run = schedule;
    finding.ops.push_back({later.rank, wait});
    finding.cause = next_cause++;
    findings.push_back(std::move(finding));
  }
}

}  // namespace streamproof
