#include "model/schedule/verifier.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

namespace streamproof {
namespace {

constexpr std::int64_t kLargestBuffer = std::int64_t{1} << 60;  // as in a spec

bool none_or_below(std::uint32_t id, std::size_t size) {
  return id == kNone || id < size;
}

class ProgramVerifier : Verifier {
 public:
  ProgramVerifier(const Schedule& schedule, std::size_t index)
      : schedule_(schedule), program_(*schedule.programs[index]) {
    at("program", index);
    require(program_.calls.empty() || program_.streams.size() >= 2, "lacks streams");
    require(program_.delays.empty() || program_.delays.size() == program_.calls.size(),
            "needs a delay for each call");
    check_tables();
    check_access_order();
    each("call", program_.calls, [&](const Call& call, CallId id) { check_call(call, id); });
    at("program", index);
    require(transfers_ == program_.transfers.size(), "has transfers of no call");
    require(events_ == program_.events, "miscounts its events");
  }

 private:
  void check_tables() {
    const Program& p = program_;
    require(!p.has_threads() || (p.sums.empty() && p.choices.empty()),
            "has threads, and is no recording");
    each("stream", p.streams, [&](const Stream& stream, std::uint32_t id) {
      const std::uint32_t host = stream.is_host() || id == 0 ? id : p.streams[id - 1].host;
      require(stream.host == host && p.is_host(host) && p.host == 0, "is not of the latest host");
      require(host == 0 ? stream.original == kNoStream : is_share(stream),
              "is no share of a stream of the first thread");
      // A counterexample file tells that of the first device by its place.
      require(
          stream.kind != Stream::Kind::Default ||
              (host == 0 && p.default_stream(stream.owner) == id && (stream.owner != 0 || id == 1)),
          "is a default stream, and not its device's one");
      require(stream.kind != Stream::Kind::Blocking || !p.has_threads(),
              "is blocking, beside threads");
      require(stream.kind != Stream::Kind::Blocking || p.default_stream(stream.owner) != kNoStream,
              "is blocking, and its device has no default stream");
    });
    each("buffer", p.buffers, [&](const Buffer& buffer, BufferId id) {
      require(buffer.bytes >= 0, "has a negative size");
      require(buffer.bytes <= kLargestBuffer && buffer.bytes % element_bytes(buffer.dtype) == 0,
              "has an impossible size");
      if (buffer.allocation == kNone) return;
      require(buffer.allocation < p.calls.size() &&
                  p.calls[buffer.allocation].kind == CallKind::Allocate &&
                  p.calls[buffer.allocation].block() == id,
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
      require(lies_in(p, access.buffer, access.begin, access.end), "is outside its buffer");
      const std::int64_t element = element_bytes(p.buffers[access.buffer].dtype);
      require(access.begin % element == 0 && access.end % element == 0, "splits an element");
    });
    each("delay", p.delays, [&](Nanoseconds delay, CallId) { require(delay >= 0, "is negative"); });
  }

  bool is_share(const Stream& stream) const {
    if (stream.original >= program_.streams.size()) return false;
    const Stream& original = program_.streams[stream.original];
    return original.host == 0 && original.is_host() == stream.is_host() &&
           original.owner == stream.owner;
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
    require(!call.incidental || call.blocks_host(), "is incidental, and no wait of the host");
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
        return call.first_transfer() == transfers_ && call.transfer_count > 0 &&
               !program_.is_host(call.stream) &&
               transfers_ + call.transfer_count <= program_.transfers.size();
      case CallKind::Record: return call.event() == events_;
      case CallKind::WaitStream:
        return call.source() < program_.streams.size() &&
               Call::raw_operand(call) == call.source() &&
               program_.streams[call.source()].host == program_.host_of(call);
      case CallKind::DeviceSync: return Call::raw_operand(call) <= Stream::kNoDevice;
      case CallKind::WaitEvent:
      case CallKind::EventSync:
      case CallKind::Query: return none_or_below(call.event(), events_);
      case CallKind::Allocate:
        return call.block() < program_.buffers.size() &&
               program_.buffers[call.block()].allocation == id;
      case CallKind::RecordStream:
      case CallKind::Free:
      case CallKind::Release: return exists_by(call.block(), id);
      case CallKind::AssertSum: return call.sum() < program_.sums.size();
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
    const bool as_many = accesses.empty() || program_.elements_of(accesses.front()) ==
                                                 program_.elements_of(accesses.back());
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
    require(transfer.group < program_.groups.size() && transfer.group == program_.group_of(call),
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

bool operands_fit(const Program& program, const Transfer& transfer, bool is_root) {
  const auto elements = [&](std::uint32_t index) -> std::int64_t {
    if (index == kNone) return 0;
    const Access& access = program.accesses[index];
    return program.buffers[access.buffer].dtype == transfer.dtype ? program.elements_of(access)
                                                                  : -1;
  };
  const auto are = [&](std::int64_t input, std::int64_t output) {
    return elements(transfer.input) == input && elements(transfer.output) == output;
  };
  const std::int64_t count = transfer.count;
  const std::int64_t members = program.groups[transfer.group].size;
  if (transfer.kind == TransferKind::Barrier) return are(0, 0);
  if (count < (transfer.point_to_point() ? 0 : 1)) return false;
  const bool divides = count % members == 0;
  const bool rooted = transfer.peer != kNone;
  switch (transfer.kind) {
    case TransferKind::AllReduce: return are(count, count);
    case TransferKind::Broadcast: return rooted && (is_root ? are(count, 0) : are(0, count));
    case TransferKind::Reduce: return rooted && are(count, is_root ? count : 0);
    case TransferKind::ReduceScatter: return divides && are(count, count / members);
    case TransferKind::AllGather: return divides && are(count / members, count);
    case TransferKind::AllToAll: return divides && are(count, count);
    case TransferKind::Send: return are(count, 0);
    case TransferKind::Recv: return are(0, count);
    default: return false;
  }
}

class ScheduleVerifier : Verifier {
 public:
  explicit ScheduleVerifier(const Schedule& schedule) : schedule_(schedule) {
    if (schedule_.ranks.empty()) throw BrokenInvariant("it has no ranks");
    if (schedule_.launch < 0) throw BrokenInvariant("its launch time is negative");
    for (std::size_t p = 0; p < schedule_.programs.size(); ++p) {
      const ProgramVerifier verifier(schedule_, p);
    }
    check_ranks();
    check_measurements();
    const auto has_sums = [](const auto& program) { return !program->sums.empty(); };
    if (std::any_of(schedule.programs.begin(), schedule.programs.end(), has_sums)) check_sums();
  }

 private:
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

  // Sums are worked out element by element, through every transfer of every rank.
  void check_sums() {
    std::vector<std::vector<RankId>> ranks_of(schedule_.programs.size());
    each("it asserts sums, and rank", schedule_.ranks, [&](const Rank& rank, RankId id) {
      require(!rank.absent && !rank.cut_off && rank.earlier_collectives.empty(), "is not whole");
      ranks_of[rank.program].push_back(id);
    });
    for (const std::vector<RankId>& ranks : ranks_of) {
      const Program& program = schedule_.program_of(ranks.front());
      each("transfer", program.transfers, [&](const Transfer& transfer, TransferId) {
        const bool has_root = std::binary_search(ranks.begin(), ranks.end(), transfer.peer);
        require(operands_fit(program, transfer, has_root) &&
                    (ranks.size() == 1 || operands_fit(program, transfer, false)),
                "has operands that do not fit its kind and count");
      });
    }
  }

  const Schedule& schedule_;
};

}  // namespace

void Verifier::require(bool holds, std::string_view problem) const {
  if (!holds) throw BrokenInvariant(fmt::format("{} {} {}", table_, index_, problem));
}

void verify(const Schedule& schedule) {
  const ScheduleVerifier verifier(schedule);
}

void verify_if_enabled([[maybe_unused]] const Schedule& schedule) {
#ifdef STREAMPROOF_VERIFY
  verify(schedule);
#endif
}

}  // namespace streamproof
