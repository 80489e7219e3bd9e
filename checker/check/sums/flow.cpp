#include "checker/check/sums/flow.hpp"

#include <array>
#include <bit>
#include <memory>

#include "checker/check/sums/interval_map.hpp"

namespace streamproof {
namespace {

class FlowBuilder {
 public:
  FlowBuilder(const Program& program, Flow& flow)
      : program_(program), flow_(flow), buffers_(program.buffers.size()) {}

  void visit(const Call& call) {
    if (!call.is_work() && call.kind != CallKind::AssertSum) return;
    const auto id = static_cast<CallId>(&call - program_.calls.data());
    const std::span<const Access> accesses = program_.accesses_of(id);
    if (accesses.empty()) return;
    switch (call.kind) {
      case CallKind::Kernel: return visit_kernel(call, accesses);
      case CallKind::Copy: return copy(accesses[0], accesses[1]);
      case CallKind::Accumulate: return add(accesses[1], read(accesses[0]));
      case CallKind::Zero: return fill(accesses[0], {Kind::Zeros});
      case CallKind::Communication: return visit_communication(call);
      case CallKind::AssertSum: return flow_.assertions.push_back({id, read(accesses[0])});
      default: return;
    }
  }

  // A sum that only one other reads, whole, becomes part of that one. To work out each link of a
  // chain of additions would take the square of its length.
  void join_sums() {
    if (additions_.empty()) return;
    for (const Flow::Window& piece : flow_.pieces) {
      if (piece.source.kind == Kind::Sum) ++additions_[piece.source.operand].readers;
    }
    flow_.sums.resize(additions_.size());
    std::vector<IndexRange> open;
    for (std::size_t sum = additions_.size(); sum-- > 0;) {
      if (additions_[sum].joined) continue;
      const auto first = static_cast<std::uint32_t>(flow_.addends.size());
      open.assign(additions_[sum].operands.begin(), additions_[sum].operands.end());
      while (!open.empty()) {
        const IndexRange operand = open.back();
        open.pop_back();
        if (Addition* inner = read_only_by(operand)) {
          inner->joined = true;
          open.insert(open.end(), inner->operands.begin(), inner->operands.end());
        } else {
          flow_.addends.push_back(operand);
        }
      }
      flow_.sums[sum] = {first, static_cast<std::uint32_t>(flow_.addends.size()) - first};
    }
  }

 private:
  using Kind = Flow::Producer::Kind;

  struct Addition {
    std::array<IndexRange, 2> operands;
    std::int64_t length = 0;
    std::uint32_t readers = 0;
    bool joined = false;
  };
  struct Contents {
    std::unique_ptr<IntervalMap> intervals;  // null until the buffer is touched
    int log_element_bytes = 0;
  };
  struct Elements {
    IntervalMap* intervals;
    std::int64_t begin;
    std::int64_t end;
  };

  // The addition that `operand` is the whole of, if nothing else reads it.
  Addition* read_only_by(IndexRange operand) {
    const Flow::Window& piece = flow_.pieces[operand.first];
    if (operand.count != 1 || piece.source.kind != Kind::Sum) return nullptr;
    Addition& addition = additions_[piece.source.operand];
    return addition.readers == 1 && addition.length == piece.length ? &addition : nullptr;
  }

  void visit_kernel(const Call& call, std::span<const Access> accesses) {
    const Flow::Producer term{Kind::Term, call.name};
    for (const Access& access : accesses) {
      if (access.mode == AccessMode::Write) fill(access, term);
    }
    for (const Access& access : accesses) {
      if (access.mode != AccessMode::Add) continue;
      const Elements target = elements(access);
      flow_.pieces.push_back({target.end - target.begin, 0, term});
      add(access, {static_cast<std::uint32_t>(flow_.pieces.size() - 1), 1});
    }
  }

  void visit_communication(const Call& call) {
    for (TransferId t = call.first_transfer(); t < call.end_transfer(); ++t) {
      const Transfer& transfer = program_.transfers[t];
      if (transfer.input != kNone) flow_.inputs[t] = read(program_.accesses[transfer.input]);
      if (transfer.output != kNone) fill(program_.accesses[transfer.output], {Kind::Received, t});
    }
  }

  void copy(const Access& from, const Access& to) {
    const IndexRange copied = read(from);
    Elements target = elements(to);
    for (const Flow::Window& piece : flow_.of(copied)) {
      target.intervals->write(target.begin, piece);
      target.begin += piece.length;
    }
    flow_.pieces.resize(copied.first);
  }

  void add(const Access& to, IndexRange addend) {
    const Elements target = elements(to);
    additions_.push_back({{read(to), addend}, target.end - target.begin});
    fill(to, {Kind::Sum, static_cast<std::uint32_t>(additions_.size() - 1)});
  }

  [[gnu::always_inline]] void fill(const Access& access, Flow::Producer with) {
    const Elements target = elements(access);
    target.intervals->write(target.begin, {target.end - target.begin, 0, with});
  }

  [[gnu::always_inline]] IndexRange read(const Access& access) {
    const auto first = static_cast<std::uint32_t>(flow_.pieces.size());
    const Elements range = elements(access);
    range.intervals->read(range.begin, range.end, flow_.pieces);
    return {first, static_cast<std::uint32_t>(flow_.pieces.size()) - first};
  }

  Elements elements(const Access& access) {
    Contents& contents = buffers_[access.buffer];
    if (!contents.intervals) contents = untouched(program_.buffers[access.buffer]);
    return {contents.intervals.get(), access.begin >> contents.log_element_bytes,
            access.end >> contents.log_element_bytes};
  }

  [[gnu::noinline]] static Contents untouched(const Buffer& buffer) {
    const Flow::Producer initial{buffer.allocation == kNone ? Kind::Zeros : Kind::Garbage};
    const std::int64_t size = element_bytes(buffer.dtype);
    return {std::make_unique<IntervalMap>(initial, buffer.bytes / size),
            std::countr_zero(static_cast<std::uint64_t>(size))};
  }

  const Program& program_;
  Flow& flow_;
  std::vector<Contents> buffers_;
  std::vector<Addition> additions_;
};

}  // namespace

Flow::Flow(const Program& program) : inputs(program.transfers.size()) {
  assertions.reserve(program.sums.size());
  pieces.reserve(program.transfers.size() + program.sums.size() + 1);  // most read one piece each
  FlowBuilder builder(program, *this);
  for (const Call& call : program.calls) builder.visit(call);
  builder.join_sums();
}

}  // namespace streamproof
