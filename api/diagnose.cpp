
#include <algorithm>

#include <fmt/core.h>

#include "api/diagnostics/describe.hpp"
#include "traces/flight_recorder/dumps.hpp"

namespace streamproof {
namespace {

std::string party_line(const HungJob& job, const RankGroup& party, std::string_view verb) {
  return fmt::format("{} {} {}", describe_ranks(party.ranks), verb,
                     describe_dumped_call(job, party.op));
}

Diagnostic explain_disagreement(const HungJob& job, const Fault& fault) {
  const std::string culprits = describe_ranks(fault.culprits);
  Diagnostic words;
  if (fault.cause == Fault::Cause::Mismatch) {
    words.message = fault.certain ? culprits + " issued a different call from the rest of the group"
                                  : culprits + " issued calls that do not match";
    words.help = "find the branch or the size that depends on the rank, at or before this call";
  } else {
    words.message = fault.certain ? culprits + " and the others wait for each other"
                                  : culprits + " wait for each other";
    words.help = "a call was skipped or added, or calls were issued in different orders";
  }
  const bool mismatch = fault.cause == Fault::Cause::Mismatch;
  for (const RankGroup& party : fault.parties) {
    words.notes.push_back(party_line(job, party, mismatch ? "issued" : "cannot finish"));
  }
  if (!fault.certain) words.notes.emplace_back("the dumps do not show which side is wrong");
  return words;
}

Diagnostic explain_fault(const HungJob& job, const Fault& fault) {
  const std::string culprits = describe_ranks(fault.culprits);
  const RankGroup& first = fault.parties.front();
  const std::string call = describe_dumped_call(job, first.op);
  std::vector<std::string> issued{describe_ranks(first.ranks) + " issued it, and cannot finish it"};
  if (!fault.certain) {
    issued.emplace_back("this is by elimination: no other rank is seen to hold the job up");
  }
  switch (fault.cause) {
    case Fault::Cause::Mismatch:
    case Fault::Cause::Cycle: return explain_disagreement(job, fault);
    case Fault::Cause::NeverIssued:
      return {fmt::format("{} never issued {}", culprits, call), issued,
              "the host stopped, or went another way, before this call: take a stack with py-spy, "
              "and read the log of " +
                  culprits};
    case Fault::Cause::DeviceStopped:
      return {fmt::format("{} never finished {}", culprits, call),
              {"other members finished it, so it did run: the GPU or its link stopped answering"},
              "look for a CUDA error in the log of " + culprits + ", and for an Xid in dmesg"};
    case Fault::Cause::NeverStarted:
      return {fmt::format("{} never started {}", culprits, call),
              {describe_ranks(fault.parties.back().ranks) + " started it, and cannot finish it"},
              "the call was issued, and waits on the GPU behind a kernel or an event"};
    case Fault::Cause::NoDump: break;
  }
  return {fmt::format("{} left no dump, and may never have reached {}", culprits, call), issued,
          "a rank that crashes or is killed writes no dump: read the log of " + culprits};
}

std::vector<Caveat> diagnosis_caveats(const HungJob& job, const Diagnosis& diagnosis) {
  std::vector<Caveat> caveats = job.schedule->caveats;
  if (!diagnosis.absent.empty()) {
    caveats.push_back({fmt::format("there is no dump of {}: a fault there cannot be ruled out",
                                   describe_ranks(diagnosis.absent)),
                       true});
  }
  if (!job.unrecorded.empty()) {
    caveats.push_back({fmt::format("`pg_status` shows an unfinished call of {} that has no entry",
                                   describe_ranks(job.unrecorded)),
                       true});
  }
  if (!diagnosis.stale.empty()) {
    caveats.push_back({fmt::format("{} never issued a collective that other ranks completed: the "
                                   "dumps are from different times, or those ranks had aborted",
                                   describe_ranks(diagnosis.stale)),
                       true});
  }
  if (diagnosis.ran_ahead) {
    caveats.push_back(
        {"earlier calls that every member has issued are unfinished too: the "
         "culprit's GPU may have failed in them, or else the network"});
  }
  if (diagnosis.faults.empty() && !diagnosis.unexplained.empty()) {
    caveats.push_back(
        {"no rank is seen to hold up the unfinished calls: they were still running, "
         "the network failed, or a GPU is stuck before them, which "
         "TORCH_NCCL_ENABLE_TIMING=1 would show",
         true});
  }
  if (diagnosis.verdict == Verdict::Incomplete && !any_forbids_safe(caveats)) {
    caveats.push_back({"a call that one rank completed has no match yet, and nobody waits", true});
  }
  const auto has_stack = [&](const Fault& fault) {
    return describe(*job.schedule, fault.parties.front().op).site.line != 0;
  };
  if (!std::all_of(diagnosis.faults.begin(), diagnosis.faults.end(), has_stack)) {
    caveats.push_back(
        {"the dumps hold no stacks: pickles have them with "
         "TORCH_INCLUDE_STACK_TRACE=1, and JSON never does"});
  }
  return caveats;
}

}  // namespace

std::string_view dumped_group_name(const HungJob& job, const Operation& op) {
  const Program& program = job.schedule->program_of(op.rank);
  return job.schedule->text(program.groups[program.transfers[op.transfer].group].name);
}

std::string describe_dumped_call(const HungJob& job, const Operation& op) {
  const Schedule& run = *job.schedule;
  const Transfer& transfer = run.program_of(op.rank).transfers[op.transfer];
  std::string call = describe_transfer(run, transfer);
  if (transfer.kind == TransferKind::Other) call = describe(run, op).name;
  if (transfer.kind == TransferKind::AllToAll && transfer.dtype) {
    call += fmt::format(" of {}", to_string(*transfer.dtype));
  }
  if (transfer.point_to_point()) {
    return fmt::format("{} on group {}", call, dumped_group_name(job, op));
  }
  return fmt::format("{}, collective {} of group {}", call, sequence_number(job, op),
                     dumped_group_name(job, op));
}

DiagnosisReport api::diagnose(const std::vector<std::string>& dumps, const Limits& limits) {
  return api::diagnose(traces::read_dumps(dumps, limits));
}

DiagnosisReport api::diagnose(HungJob job) {
  DiagnosisReport report{std::move(job)};
  report.result = streamproof::diagnose(report.job);
  for (const Fault& fault : report.result.faults) {
    Diagnostic& diagnostic = report.diagnostics.emplace_back(explain_fault(report.job, fault));
    diagnostic.finding = to_finding(report.job, fault);
    diagnostic.kind = diagnostic.finding.kind;
    for (const RankGroup& party : fault.parties) {
      diagnostic.places.push_back(describe_place(*report.job.schedule, party.op,
                                                 "the call of " + describe_ranks(party.ranks)));
    }
  }
  report.caveats = diagnosis_caveats(report.job, report.result);
  return report;
}

}  // namespace streamproof
