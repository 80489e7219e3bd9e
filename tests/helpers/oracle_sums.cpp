// The value of an element is traced back from its last writer, so no order of ranks is needed.
#include <algorithm>
#include <stdexcept>
#include <tuple>

#include "tests/helpers/oracle_run.hpp"

namespace streamproof::testing {
namespace {

using Terms = std::map<std::pair<NameId, RankId>, int>;  // counted up to two

void add(Terms& sum, const Terms& more) {
  for (const auto& [term, count] : more) sum[term] = std::min(2, sum[term] + count);
}

class Values {
 public:
  explicit Values(const OracleRun& run) : schedule_(run.schedule()), matches_(run.matches()) {}

  std::int64_t length(RankId rank, const Access& view) const {
    return (view.end - view.begin) / width(rank, view.buffer);
  }

  // The `index`-th element of a view, just before a call.
  Terms element(CallRef call, const Access& view, std::int64_t index) {
    return before(call, view.buffer, view.begin + index * width(call.rank, view.buffer));
  }

 private:
  std::int64_t width(RankId rank, BufferId buffer) const {
    return element_bytes(schedule_.program_of(rank).buffers[buffer].dtype);
  }

  Terms before(CallRef call, BufferId buffer, std::int64_t byte) {
    const Program& program = schedule_.program_of(call.rank);
    const Access cell{buffer, AccessMode::Read, byte, byte + 1};
    for (CallId writer = call.call; writer-- > 0;) {
      for (const Access& access : program.accesses_of(writer)) {
        if (!access.writes() || !access.overlaps(cell)) continue;
        const std::tuple key{call.rank, writer, buffer, byte};
        if (!known_.contains(key)) known_.emplace(key, after({call.rank, writer}, cell));
        return known_.at(key);
      }
    }
    if (program.buffers[buffer].allocation == kNone) return {};
    return {{{kNone, call.rank}, 1}};  // garbage
  }

  Terms after(CallRef writer, const Access& cell) {
    const Program& program = schedule_.program_of(writer.rank);
    const Call& call = program.calls[writer.call];
    const auto accesses = program.accesses_of(writer.call);
    Terms value = before(writer, cell.buffer, cell.begin);
    for (const Access& access : accesses) {
      if (!access.writes() || !access.overlaps(cell)) continue;
      const std::int64_t index = (cell.begin - access.begin) / width(writer.rank, cell.buffer);
      if (call.kind == CallKind::Communication) return received(writer, access, index);
      if (access.mode == AccessMode::Write) value.clear();
      if (call.kind == CallKind::Kernel && access.mode != AccessMode::Update) {
        add(value, {{{call.name, writer.rank}, 1}});
      }
      if (call.kind == CallKind::Copy || call.kind == CallKind::Accumulate) {
        add(value, element(writer, accesses[accesses[0].writes() ? 1 : 0], index));
      }
    }
    return value;
  }

  Terms received(CallRef call, const Access& output, std::int64_t index) {
    const std::vector<Access>& accesses = schedule_.program_of(call.rank).accesses;
    for (const Match& match : matches_) {
      for (std::size_t me = 0; me < match.parties.size(); ++me) {
        const Party& party = match.parties[me];
        if (party.call == call && party.transfer->output == &output - accesses.data()) {
          return delivered(match, me, index, length(call.rank, output));
        }
      }
    }
    throw std::logic_error("a communication call writes outside its outputs");
  }

  Terms delivered(const Match& match, std::int64_t me, std::int64_t index, std::int64_t size) {
    const auto members = static_cast<std::int64_t>(match.parties.size());
    const auto input = [&](std::int64_t member, std::int64_t at) -> Terms {
      const Party& from = match.parties[member];
      if (from.transfer->input == kNone) return {};
      const Program& program = schedule_.program_of(from.call.rank);
      return element(from.call, program.accesses[from.transfer->input], at);
    };
    const TransferKind kind = match.parties[me].transfer->kind;
    const std::int64_t share = size / members;
    if (kind == TransferKind::AllGather) return input(index / share, index % share);
    if (kind == TransferKind::AllToAll) return input(index / share, me * share + index % share);
    // Of a broadcast or a send, only one member has an input.
    Terms sum;
    for (std::int64_t member = 0; member < members; ++member) {
      add(sum, input(member, kind == TransferKind::ReduceScatter ? me * size + index : index));
    }
    return sum;
  }

  const Schedule& schedule_;
  const std::vector<Match>& matches_;
  std::map<std::tuple<RankId, CallId, BufferId, std::int64_t>, Terms> known_;
};

bool holds(const Schedule& schedule, CallRef call, Values& values) {
  const Program& program = schedule.program_of(call.rank);
  const SumAssertion& sum = program.sums[program.calls[call.call].sum()];
  Terms expected;
  for (const RankId member : schedule.communicator_of(call.rank, sum.group).members) {
    for (std::uint32_t i = 0; i < sum.name_count; ++i) {
      ++expected[{program.sum_names[sum.first_name + i], member}];
    }
  }
  for (const Access& view : program.accesses_of(call.call)) {
    for (std::int64_t i = 0; i < values.length(call.rank, view); ++i) {
      if (values.element(call, view, i) != expected) return false;
    }
  }
  return true;
}

}  // namespace

std::vector<CallRef> wrong_sums(const OracleRun& run) {
  const Schedule& schedule = run.schedule();
  Values values(run);
  std::vector<CallRef> wrong;
  for (RankId rank = 0; rank < schedule.ranks.size(); ++rank) {
    const std::vector<Call>& calls = schedule.program_of(rank).calls;
    for (CallId id = 0; id < calls.size(); ++id) {
      if (calls[id].kind == CallKind::AssertSum && !holds(schedule, {rank, id}, values)) {
        wrong.push_back({rank, id});
      }
    }
  }
  return wrong;
}

}  // namespace streamproof::testing
