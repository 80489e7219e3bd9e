#include "checker/check/sums/values.hpp"

#include <algorithm>
#include <bit>

namespace streamproof {

using SourceKind = Flow::Producer::Kind;

SumEvaluator::SumEvaluator(const Schedule& schedule, const Matching& matching, TermTable& terms)
    : schedule_(&schedule),
      matching_(&matching),
      terms_(&terms),
      flows_(schedule.programs.size()),
      classes_(matching.symmetry().size()),
      match_sets_(matching.match_sets().size()),
      transfer_of_(schedule.ranks.size()) {
  for (std::size_t c = 0; c < classes_.size(); ++c) {
    classes_[c].representative = matching.symmetry().representative(c);
    classes_[c].members = terms.bags().of(matching.symmetry().members(c), 1);
  }
  segments_.reserve(match_sets_.size());
}

[[gnu::noinline]] void SumEvaluator::trace_flow(ClassValues& values) {
  const Program& program = schedule_->program_of(values.representative);
  std::unique_ptr<Flow>& flow = flows_[schedule_->ranks[values.representative].program];
  if (!flow) flow = std::make_unique<Flow>(program);
  values.flow = flow.get();
  values.transfers = program.transfers.data();
  values.received.resize(flow->inputs.size());
  values.sums.resize(flow->sums.size());
}

// Flattened, since the usual value takes a dozen steps of a few instructions each.
[[gnu::flatten]] void SumEvaluator::evaluate(RankId rank, IndexRange pieces, Segments& into) {
  ClassValues& asked = values(rank);
  require(asked, pieces);
  while (!wanted_.empty()) {
    const auto [own, source] = wanted_.back();
    if (own->memo(source).count == 0) {
      if (!require_operands({own, source})) continue;
      own->memo(source) = source.kind == SourceKind::Sum
                              ? add_up(*own, own->flow->addends_of(source))
                              : receive(*own, source.operand);
    }
    wanted_.pop_back();
  }
  gather(asked, pieces, into);
}

// Puts on the stack what must be worked out before the pieces can be gathered.
void SumEvaluator::require(ClassValues& values, IndexRange pieces) {
  for (const Flow::Window& piece : values.flow->of(pieces)) {
    const SourceKind kind = piece.source.kind;
    const bool derived = kind == SourceKind::Sum || kind == SourceKind::Received;
    if (derived && values.memo(piece.source).count == 0)
      wanted_.emplace_back() = {&values, piece.source};
  }
}

// Whether the node can be worked out now.
bool SumEvaluator::require_operands(Node node) {
  const std::size_t before = wanted_.size();
  if (node.source.kind == SourceKind::Sum) {
    for (const IndexRange addend : node.values->flow->addends_of(node.source))
      require(*node.values, addend);
  } else if (const MatchSetId m =
                 matching_->match_set_of(node.values->representative, node.source.operand);
             match_sets_[m].count == 0) {
    for (const auto& [rank, transfer] : matching_->participants(matching_->match_sets()[m])) {
      ClassValues& giver = values(rank);
      require(giver, giver.flow->inputs[transfer]);
    }
  }
  return wanted_.size() == before;
}

void SumEvaluator::gather(ClassValues& values, IndexRange pieces, Segments& into) {
  into.clear();
  for (const Flow::Window& piece : values.flow->of(pieces)) {
    switch (piece.source.kind) {
      case SourceKind::Zeros: terms_->append(into, piece.length, {}); break;
      case SourceKind::Garbage:
        terms_->append(into, piece.length, terms_->single(NamedTerm::kGarbage));
        break;
      case SourceKind::Term:
        terms_->append(into, piece.length, terms_->single(piece.source.operand));
        break;
      default:
        terms_->append(into, stored(values.memo(piece.source)), piece.offset,
                       piece.offset + piece.length);
    }
  }
}

// In pairs, as a merge sort does, so that no term is copied more than a logarithm of times.
[[gnu::noinline]] IndexRange SumEvaluator::add_up(ClassValues& values,
                                                  std::span<const IndexRange> addends) {
  std::size_t depth = 0;
  for (std::size_t taken = 1; taken <= addends.size(); ++taken) {
    if (depth == partial_sums_.size()) partial_sums_.emplace_back();
    gather(values, addends[taken - 1], partial_sums_[depth++]);
    const std::size_t kept = taken == addends.size() ? 1 : std::popcount(taken);
    for (; depth > kept; --depth) {
      terms_->add(partial_sums_[depth - 2], partial_sums_[depth - 1], total_);
      partial_sums_[depth - 2].swap(total_);
    }
  }
  return store(partial_sums_[0]);
}

IndexRange SumEvaluator::receive(ClassValues& values, TransferId id) {
  const Transfer& transfer = values.transfers[id];
  const TransferKind kind = transfer.kind;
  const MatchSetId m = matching_->match_set_of(values.representative, id);
  const MatchSet& match_set = matching_->match_sets()[m];
  if (match_sets_[m].count == 0) {
    const bool gathers = kind == TransferKind::AllGather || kind == TransferKind::AllToAll;
    match_sets_[m] = gathers ? concatenate(match_set) : reduce(match_set);
  }
  if (kind != TransferKind::ReduceScatter && kind != TransferKind::AllToAll) return match_sets_[m];
  return own_share(values.representative, transfer, match_set, match_sets_[m]);
}

// Each takes its own part: of the one sum, or of every member's input, which lie end to end.
[[gnu::noinline]] IndexRange SumEvaluator::own_share(RankId rank, const Transfer& transfer,
                                                     const MatchSet& match_set, IndexRange whole) {
  const auto size =
      static_cast<std::int64_t>(schedule_->communicators[match_set.communicator].members.size());
  const std::int64_t length = transfer.count / size;
  const std::int64_t inputs = transfer.kind == TransferKind::AllToAll ? size : 1;
  const bool uniform = std::all_of(stored(whole).begin(), stored(whole).end(),
                                   [&](const Segment& s) { return s.end % transfer.count == 0; });
  const std::int64_t offset = uniform ? 0 : own_part(rank, match_set) * length;
  part_.clear();
  for (std::int64_t i = 0; i < inputs; ++i) {
    const std::int64_t begin = i * transfer.count + offset;
    terms_->append(part_, stored(whole), begin, begin + length);
  }
  return store(part_);
}

// With one giver, as in a broadcast or a message, the sum is its input.
IndexRange SumEvaluator::reduce(const MatchSet& match_set) {
  whole_.clear();
  for (const auto& [rank, transfer] : matching_->participants(match_set)) {
    ClassValues& giver = values(rank);
    const bool first = whole_.empty();
    input_of(giver, transfer, giver.members, first ? whole_ : part_);
    if (first || part_.empty()) continue;
    terms_->add(whole_, part_, total_);
    whole_.swap(total_);
  }
  return store(whole_);
}

[[gnu::noinline]] IndexRange SumEvaluator::concatenate(const MatchSet& match_set) {
  whole_.clear();
  for (const auto& [rank, transfer] : matching_->participants(match_set))
    transfer_of_[rank] = transfer;
  for (const RankId member : schedule_->communicators[match_set.communicator].members) {
    ClassValues& giver = values(member);
    input_of(giver, transfer_of_[giver.representative], terms_->bags().only(member), part_);
    terms_->append(whole_, part_, 0, part_.back().end);
  }
  return store(whole_);
}

void SumEvaluator::input_of(ClassValues& values, TransferId transfer, RankMultisets::Id holders,
                            Segments& into) {
  const Flow& own = *values.flow;
  // A match set touches the tables of every rank, which are too many for the processor to follow.
  constexpr std::uint32_t kAhead = 4;
  if (transfer + 2 * kAhead < own.inputs.size()) {
    __builtin_prefetch(&own.inputs[transfer + 2 * kAhead]);
    __builtin_prefetch(own.of(own.inputs[transfer + kAhead]).data());
  }
  gather(values, own.inputs[transfer], into);
  for (Segment& segment : into) segment.terms = terms_->spread(segment.terms, holders);
}

std::int64_t SumEvaluator::own_part(RankId rank, const MatchSet& match_set) {
  const SymmetryClasses& symmetry = matching_->symmetry();
  if (symmetry.ranks_like(rank).size() > 1) classes_differ_ = true;
  std::unordered_map<RankId, std::int64_t>& places = places_[match_set.communicator];
  if (places.empty()) {
    for (const RankId member : schedule_->communicators[match_set.communicator].members)
      places.emplace(member, std::ssize(places));
  }
  return places.at(rank);
}

IndexRange SumEvaluator::store(const Segments& segments) {
  const IndexRange slice{static_cast<std::uint32_t>(segments_.size()),
                         static_cast<std::uint32_t>(segments.size())};
  for (const Segment& segment : segments) segments_.push_back(segment);
  return slice;
}

}  // namespace streamproof
