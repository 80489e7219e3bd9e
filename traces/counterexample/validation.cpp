#include "traces/counterexample/validation.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "traces/counterexample/values.hpp"

namespace streamproof::traces {
namespace {

constexpr std::int64_t kLargestBuffer = std::int64_t{1} << 60;  // as in a spec

bool none_or_below(std::uint32_t id, std::size_t size) {
  return id == kNone || id < size;
}

bool lies_in_buffer(const Program& program, BufferId buffer, std::int64_t begin, std::int64_t end) {
  return buffer < program.buffers.size() && 0 <= begin && begin < end &&
         end <= program.buffers[buffer].bytes;
}

// Says which element of which table breaks a rule.
class Inspection {
 public:
  explicit Inspection(const std::string& path) : path_(path) {}

  void at(std::string_view table, std::size_t index) {
    table_ = table;
    index_ = index;
  }
  void require(bool holds, std::string_view problem) const {
    if (!holds) refuse_counterexample(path_, fmt::format("{} {} {}", table_, index_, problem));
  }
  template <class T, class Check>
  void each(std::string_view table, const std::vector<T>& elements, Check check) {
    for (std::uint32_t i = 0; i < elements.size(); ++i) {
      at(table, i);
      check(elements[i], i);
    }
  }

 private:
  const std::string& path_;
  std::string_view table_;
  std::size_t index_ = 0;
};

class ProgramInspection : Inspection {
 public:
  ProgramInspection(const std::string& path, const Schedule& schedule, std::size_t index)
      : Inspection(path), schedule_(schedule), program_(*schedule.programs[index]) {
    at("program", index);
    require(program_.calls.empty() || program_.streams.size() > kDefaultStream, "lacks streams");
    require(
        program_.streams.size() <= kDefaultStream ||
            (!program_.streams[kHostStream].blocking && !program_.streams[kDefaultStream].blocking),
        "has a blocking host or default stream");
    require(program_.delays.empty() || program_.delays.size() == program_.calls.size(),
            "needs a delay for each call");
    check_tables();
    check_access_order();
    each("call", program_.calls, [&](const Call& call, CallId id) { check_call(call, id); });
    at("program", index);
    require(transfers_ == program_.transfers.size(), "has transfers of no call");
  }

 private:
  void check_tables() {
    const Program& p = program_;
    each("buffer", p.buffers, [&](const Buffer& buffer, BufferId id) {
      require(buffer.bytes >= 0, "has a negative size");
      require(buffer.bytes <= kLargestBuffer && buffer.bytes % element_bytes(buffer.dtype) == 0,
              "has an impossible size");
      if (buffer.allocation == kNone) return;
      require(buffer.allocation < p.calls.size() &&
                  p.calls[buffer.allocation].kind == CallKind::Allocate &&
                  p.calls[buffer.allocation].operand == id,
              "is not allocated where it says");
    });
    each("group", p.groups, [&](const Group& group, GroupId) {
      require(group.size > 0, "is empty");
      require(none_or_below(group.parent, p.groups.size()), "has an unknown parent");
      require(none_or_below(group.peer, schedule_.ranks.size()), "has an unknown peer");
    });
    each("frame", p.frames, [&](const Frame& frame, FrameId id) {
      require(none_or_below(frame.parent, id), "does not follow its parent");
    });
    each("sum", p.sums, [&](const SumAssertion& sum, std::uint32_t) {
      require(sum.group < p.groups.size(), "has an unknown group");
      require(std::size_t{sum.first_name} + sum.name_count <= p.sum_names.size(), "lacks names");
    });
    each("choice", p.choices, [&](const Choice& choice, std::uint32_t) {
      require(choice.outcome < choice.outcomes, "has an impossible outcome");
      require(none_or_below(choice.frame, p.frames.size()), "has an unknown frame");
    });
    each("access", p.accesses, [&](const Access& access, std::uint32_t) {
      require(lies_in_buffer(p, access.buffer, access.begin, access.end), "is outside its buffer");
      const std::int64_t element = element_bytes(p.buffers[access.buffer].dtype);
      require(access.begin % element == 0 && access.end % element == 0, "splits an element");
    });
    each("delay", p.delays, [&](Nanoseconds delay, CallId) { require(delay >= 0, "is negative"); });
  }

  void check_access_order() {
    require(
        program_.calls.empty() ? program_.accesses.empty() : program_.calls[0].first_access == 0,
        "belongs to no call");
    std::uint32_t before = 0;
    each("call", program_.calls, [&](const Call& call, CallId) {
      require(before <= call.first_access && call.first_access <= program_.accesses.size(),
              "has its accesses out of order");
      before = call.first_access;
    });
  }

  void check_call(const Call& call, CallId id) {
    require(call.stream < program_.streams.size(), "has an unknown stream");
    require(none_or_below(call.frame, program_.frames.size()), "has an unknown frame");
    require(call.duration >= 0, "has a negative duration");
    require(!call.incidental || (call.is_wait() && call.kind >= CallKind::StreamSync),
            "is incidental, and no wait of the host");
    require(operand_fits(call, id), "has an impossible operand");
    require(accesses_fit(call, id), "has accesses that do not fit its kind");
    if (call.kind == CallKind::Record) ++events_;
    if (call.kind != CallKind::Communication) return;
    for (const Transfer& transfer : program_.transfers_of(id)) {
      at("transfer", transfers_++);
      check_transfer(transfer, id);
    }
  }

  bool operand_fits(const Call& call, CallId id) const {
    switch (call.kind) {
      case CallKind::Communication:
        return call.operand == transfers_ && call.count > 0 && call.stream != kHostStream &&
               transfers_ + call.count <= program_.transfers.size();
      case CallKind::Record: return call.operand == events_;
      case CallKind::WaitStream: return call.operand < program_.streams.size();
      case CallKind::WaitEvent:
      case CallKind::EventSync:
      case CallKind::Query: return none_or_below(call.operand, events_);
      case CallKind::Allocate:
        return call.operand < program_.buffers.size() &&
               program_.buffers[call.operand].allocation == id;
      case CallKind::RecordStream:
      case CallKind::Free:
      case CallKind::Release: return exists_by(call.operand, id);
      case CallKind::AssertSum: return call.operand < program_.sums.size();
      case CallKind::Abort: return id + 1 == program_.calls.size();
      default: return true;
    }
  }

  bool exists_by(BufferId buffer, CallId call) const {
    return buffer < program_.buffers.size() &&
           none_or_below(program_.buffers[buffer].allocation, call);
  }

  bool accesses_fit(const Call& call, CallId id) const {
    const std::span<const Access> accesses = program_.accesses_of(id);
    for (const Access& access : accesses) {
      if ((access.mode == AccessMode::Inspect) != (call.kind == CallKind::AssertSum)) return false;
      if (!exists_by(access.buffer, id)) return false;
    }
    const auto are = [&](std::initializer_list<AccessMode> modes) {
      return accesses.empty() ||
             std::equal(modes.begin(), modes.end(), accesses.begin(), accesses.end(),
                        [](AccessMode mode, const Access& a) { return a.mode == mode; });
    };
    const auto elements = [&](const Access& access) {
      return (access.end - access.begin) / element_bytes(program_.buffers[access.buffer].dtype);
    };
    const bool as_many =
        accesses.empty() || elements(accesses.front()) == elements(accesses.back());
    switch (call.kind) {
      case CallKind::Kernel:
      case CallKind::Communication: return true;
      case CallKind::Copy: return as_many && are({AccessMode::Read, AccessMode::Write});
      case CallKind::Accumulate: return as_many && are({AccessMode::Read, AccessMode::Add});
      case CallKind::Zero: return are({AccessMode::Write});
      case CallKind::Item: return are({AccessMode::Read});
      case CallKind::AssertSum: return are({AccessMode::Inspect});
      default: return accesses.empty();
    }
  }

  void check_transfer(const Transfer& transfer, CallId id) const {
    const Call& call = program_.calls[id];
    require(transfer.call == id, "names another call");
    require(transfer.group < program_.groups.size() &&
                transfer.group == program_.transfers[call.operand].group,
            "has the wrong group");
    require(transfer.count >= Transfer::kAnyCount, "has a negative count");
    require(transfer.peer != kNone || !transfer.point_to_point(), "has no peer");
    for (const std::uint32_t access : {transfer.input, transfer.output}) {
      require(access == kNone || access - call.first_access < program_.accesses_of(id).size(),
              "names an access of another call");
    }
    require(transfer.input == kNone || program_.accesses[transfer.input].reads(),
            "does not read its input");
    require(transfer.output == kNone || program_.accesses[transfer.output].writes(),
            "does not write its output");
  }

  const Schedule& schedule_;
  const Program& program_;
  std::size_t events_ = 0;
  std::size_t transfers_ = 0;
};

class CounterexampleInspection : Inspection {
 public:
  CounterexampleInspection(const Counterexample& counterexample, const std::string& path)
      : Inspection(path), schedule_(*counterexample.finding.run) {
    if (schedule_.ranks.empty()) refuse_counterexample(path, "it has no ranks");
    if (schedule_.launch < 0) refuse_counterexample(path, "its launch time is negative");
    for (std::size_t p = 0; p < schedule_.programs.size(); ++p) {
      const ProgramInspection inspection(path, schedule_, p);
    }
    check_ranks();
    check_measurements();
    if (const auto obstacle = obstacle_to_sums(schedule_)) refuse_counterexample(path, *obstacle);
    at("the finding on rank", counterexample.finding.rank);
    check_finding(counterexample.finding);
    require(counterexample.invert == inversion_of(counterexample.finding),
            "has other operations than the pair to invert");
    each("step", counterexample.witness, [&](const Step& step, std::uint32_t) {
      require(names_call({step.rank, step.call}) && call(step.rank, step.call).is_work(),
              "names no work");
      require((step.part == Step::Part::Whole) !=
                  (call(step.rank, step.call).kind == CallKind::Communication),
              "has the wrong part");
    });
  }

 private:
  const Call& call(RankId rank, CallId id) const { return schedule_.program_of(rank).calls[id]; }

  bool names_call(const Operation& op) const {
    if (op.rank >= schedule_.ranks.size()) return false;
    const Program& program = schedule_.program_of(op.rank);
    if (op.call >= program.calls.size()) return false;
    return op.transfer == kNone || (op.transfer < program.transfers.size() &&
                                    program.transfers[op.transfer].call == op.call);
  }

  void check_ranks() {
    std::vector<std::vector<RankId>> members;
    each("communicator", schedule_.communicators, [&](const Communicator& c, CommunicatorId) {
      std::vector<RankId>& sorted = members.emplace_back(c.members);
      std::sort(sorted.begin(), sorted.end());
      require(!sorted.empty() && sorted.back() < schedule_.ranks.size() &&
                  std::adjacent_find(sorted.begin(), sorted.end()) == sorted.end(),
              "has impossible members");
    });
    // For each program: the groups that it uses, each with every root and peer that it names there.
    std::vector<std::set<std::pair<GroupId, RankId>>> uses;
    for (const auto& program : schedule_.programs) {
      auto& own = uses.emplace_back();
      for (const Transfer& transfer : program->transfers)
        own.emplace(transfer.group, transfer.peer);
      for (const SumAssertion& sum : program->sums) own.emplace(sum.group, kNone);
    }

    std::vector<bool> used(schedule_.programs.size());
    each("rank", schedule_.ranks, [&](const Rank& rank, RankId id) {
      require(rank.program < used.size(), "has an unknown program");
      used[rank.program] = true;
      require(!rank.absent || schedule_.program_of(id).calls.empty(), "is absent, and has calls");
      const std::vector<Group>& groups = schedule_.program_of(id).groups;
      require(rank.communicators.size() == groups.size(), "needs a communicator for each group");
      for (const CommunicatorId c : rank.communicators) {
        require(c < members.size(), "has an unknown communicator");
      }
      require(rank.earlier_collectives.size() <= groups.size(), "counts calls of unknown groups");
      for (const std::uint32_t earlier : rank.earlier_collectives) {
        require(earlier <= INT32_MAX, "has made too many earlier calls");
      }
      require(
          std::set(rank.communicators.begin(), rank.communicators.end()).size() == groups.size(),
          "has one communicator as two groups");
      for (const auto& [group, peer] : uses[rank.program]) {
        const std::vector<RankId>& in = members[rank.communicators[group]];
        require(std::binary_search(in.begin(), in.end(), id), "uses a group that it is not in");
        require(peer == kNone || std::binary_search(in.begin(), in.end(), peer),
                "names a peer outside the group");
        require(groups[group].size == in.size(), "has a group of the wrong size");
      }
    });
    each("program", used, [&](bool has_rank, std::uint32_t) { require(has_rank, "has no rank"); });
  }

  void check_measurements() {
    each("measurement", schedule_.measured, [&](const Measurement& measured, RankId rank) {
      require(schedule_.measured.size() == schedule_.ranks.size(), "is not one of one a rank");
      const std::size_t calls = schedule_.program_of(rank).calls.size();
      require(measured.latencies.size() == calls && measured.eager.size() == calls,
              "does not cover its rank's calls");
      const auto negative = [](Nanoseconds time) { return time < 0; };
      require(0 <= measured.begin && measured.begin <= measured.end && 0 <= measured.overlapped &&
                  measured.overlapped <= measured.communication &&
                  std::none_of(measured.latencies.begin(), measured.latencies.end(), negative),
              "has impossible times");
    });
  }

  void check_finding(const Finding& finding) const {
    require(is_error(finding.kind), "is no error");
    require(finding.rank < schedule_.ranks.size(), "has an unknown rank");
    require(!finding.ops.empty(), "names no operation");
    for (const Operation& op : finding.ops) require(names_call(op), "names an unknown call");
    const Program& program = schedule_.program_of(finding.rank);
    const std::optional<MemoryRange>& range = finding.range;
    require(range ? lies_in_buffer(program, range->buffer, range->begin, range->end)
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
      const Call& named = call(op.rank, op.call);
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
  if (schedule.ranks.size() > limits.ranks.value) limits.ranks.refuse({path});
  std::uint64_t calls = 0;
  for (const auto& program : schedule.programs) {
    if (program->streams.size() > limits.streams.value) limits.streams.refuse({path});
    calls += program->calls.size();
  }
  if (calls > limits.operations.value) limits.operations.refuse({path});
  const CounterexampleInspection inspection(counterexample, path);
}

void refuse_counterexample(const std::string& path, const std::string& problem) {
  throw InputError({path}, "this counterexample is malformed: " + problem,
                   "make a new one with `streamproof check --counterexamples DIR`");
}

}  // namespace streamproof::traces
