#include "traces/counterexample/validation.hpp"

#include <algorithm>

#include "model/schedule/verifier.hpp"

namespace streamproof::traces {
namespace {

class CounterexampleVerifier : Verifier {
 public:
  explicit CounterexampleVerifier(const Counterexample& counterexample)
      : schedule_(*counterexample.finding.run) {
    at("the finding on rank", counterexample.finding.rank);
    check_finding(counterexample.finding);
    require(counterexample.invert == inversion_of(counterexample.finding),
            "has other operations than the pair to invert");
    each("step", counterexample.witness, [&](const Step& step, std::uint32_t) {
      require(names_call({step.rank, step.call}) && schedule_.call(step).is_work(),
              "names no work");
      require((step.part == Step::Part::Whole) !=
                  (schedule_.call(step).kind == CallKind::Communication),
              "has the wrong part");
    });
  }

 private:
  bool names_call(const Operation& op) const {
    if (op.rank >= schedule_.ranks.size()) return false;
    const Program& program = schedule_.program_of(op.rank);
    if (op.call >= program.calls.size()) return false;
    return op.transfer == kNone || (op.transfer < program.transfers.size() &&
                                    program.transfers[op.transfer].call == op.call);
  }

  void check_finding(const Finding& finding) const {
    require(is_error(finding.kind), "is no error");
    require(finding.rank < schedule_.ranks.size(), "has an unknown rank");
    require(!finding.ops.empty(), "names no operation");
    for (const Operation& op : finding.ops) require(names_call(op), "names an unknown call");
    const Program& program = schedule_.program_of(finding.rank);
    const std::optional<MemoryRange>& range = finding.range;
    require(range ? lies_in(program, range->buffer, range->begin, range->end)
                  : !is_memory_fault(finding.kind) && finding.kind != FindingKind::WrongSum,
            "has no valid range");
    require(finding.kind == FindingKind::UseAfterFree ? finding.free < program.calls.size()
                                                      : finding.free == kNone,
            "has no valid free");
    require(finding.reused_by == kNone || (finding.reused_by < program.buffers.size() &&
                                           program.buffers[finding.reused_by].allocation != kNone),
            "names an unknown block");
    require(finding.kind != FindingKind::UseAfterFree ||
                program.buffers[range->buffer].allocation != kNone,
            "frees what was not allocated");
    require(finding.hang.has_value() == is_hang(finding.kind), "does not fit its kind");
    if (finding.hang) return check_hang(finding, *finding.hang);

    for (const Operation& op : finding.ops) {
      const Call& named = schedule_.call(op);
      const bool fits = finding.kind == FindingKind::Assertion  ? named.kind == CallKind::Abort
                        : finding.kind == FindingKind::WrongSum ? named.kind == CallKind::AssertSum
                                                                : named.is_work();
      require(fits && op.rank == finding.rank, "names a call that does not fit its kind");
    }
    if (!is_memory_fault(finding.kind)) return;
    require(finding.ops.size() == 2 && finding.ops[0].call <= finding.ops[1].call,
            "needs an earlier and a later operation");
    const bool after_free = finding.kind == FindingKind::UseAfterFree && finding.reused_by == kNone;
    require((finding.ops[0].call == finding.ops[1].call) == after_free,
            "needs two different operations");
  }

  void check_hang(const Finding& finding, const Hang& hang) const {
    for (const Operation& op : finding.ops) require(op.transfer != kNone, "names no transfer");
    require(finding.kind != FindingKind::CollectiveMismatch || finding.ops.size() == 2,
            "needs the two calls that differ");
    require(hang.issued.empty() || hang.communicator != kNone, "diverges on no communicator");
    require(hang.communicator == kNone ? !hang.cycle.empty()
                                       : hang.communicator < schedule_.communicators.size(),
            "has neither a communicator nor a cycle");
    for (const CycleLink& link : hang.cycle) {
      require(names_call(link.blocked) && names_call(link.awaited), "has a broken cycle");
    }
    for (const auto* behaviours : {&hang.issued, &hang.hosts}) {
      for (const RankBehaviour& behaviour : *behaviours) {
        const std::vector<RankId>& ranks = behaviour.ranks;
        require(!ranks.empty() && std::is_sorted(ranks.begin(), ranks.end()) &&
                    ranks.back() < schedule_.ranks.size(),
                "names unknown ranks");
        require(behaviour.call == kNone
                    ? behaviour.transfer == kNone
                    : names_call({ranks.front(), behaviour.call, behaviour.transfer}),
                "names an unknown call");
        require(
            behaviours != &hang.issued || behaviour.call == kNone || behaviour.transfer != kNone,
            "does not say what a rank issued");
      }
    }
  }

  const Schedule& schedule_;
};

}  // namespace

void validate_counterexample(const Counterexample& counterexample, const std::string& path,
                             const Limits& limits) {
  const Schedule& schedule = *counterexample.finding.run;
  limits.ranks.enforce(schedule.ranks.size(), path);
  std::uint64_t calls = 0;
  for (const auto& program : schedule.programs) {
    limits.streams.enforce(program->streams.size(), path);
    calls += program->calls.size();
  }
  limits.operations.enforce(calls, path);
  try {
    verify(schedule);
    const CounterexampleVerifier verifier(counterexample);
  } catch (const BrokenInvariant& broken) {
    refuse_counterexample(path, broken.what());
  }
}

void refuse_counterexample(const std::string& path, const std::string& problem) {
  throw InputError({path}, "this counterexample is malformed: " + problem,
                   "make a new one with `streamproof check --counterexamples DIR`");
}

}  // namespace streamproof::traces
