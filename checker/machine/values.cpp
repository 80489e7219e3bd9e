#include "checker/machine/values.hpp"

#include <algorithm>

namespace streamproof::explorer {
namespace {

ValueRuns uniform(std::int64_t bytes, Terms terms) {
  return {{bytes, std::make_shared<const Terms>(std::move(terms))}};
}

const ValueRuns& unknown_pieces() {
  static const ValueRuns unknown = uniform(1, {{Term::kUnknown}});
  return unknown;
}

void extend(ValueRuns& pieces, std::int64_t bytes, const std::shared_ptr<const Terms>& terms) {
  if (bytes <= 0) return;
  if (!pieces.empty() && (pieces.back().terms == terms || *pieces.back().terms == *terms)) {
    pieces.back().end += bytes;
  } else {
    pieces.push_back({bytes + (pieces.empty() ? 0 : pieces.back().end), terms});
  }
}

ValueRuns::const_iterator piece_at(const ValueRuns& pieces, std::int64_t offset) {
  return std::partition_point(pieces.begin(), pieces.end(),
                              [&](const ValueRun& piece) { return piece.end <= offset; });
}

void extend(ValueRuns& pieces, const ValueRuns& source, std::int64_t begin, std::int64_t end) {
  for (auto piece = piece_at(source, begin); piece != source.end() && begin < end; ++piece) {
    extend(pieces, std::min(piece->end, end) - begin, piece->terms);
    begin = piece->end;
  }
}

// The same elements in another number of bytes, as after a cast.
ValueRuns stretched(const ValueRuns& source, std::int64_t bytes) {
  if (source.empty()) return stretched(unknown_pieces(), bytes);
  if (source.back().end == bytes) return source;
  __extension__ using Wide = __int128;
  ValueRuns pieces;
  std::int64_t begin = 0;
  for (const ValueRun& piece : source) {
    const auto end = static_cast<std::int64_t>(Wide{piece.end} * bytes / source.back().end);
    extend(pieces, end - begin, piece.terms);
    begin = end;
  }
  return pieces;
}

// All at once, so that a sum over many ranks is sorted only once. They are equally long.
ValueRuns summed(const std::vector<ValueRuns>& parts) {
  std::vector<std::int64_t> ends;
  for (const ValueRuns& part : parts) {
    for (const ValueRun& piece : part) ends.push_back(piece.end);
  }
  std::sort(ends.begin(), ends.end());
  ends.erase(std::unique(ends.begin(), ends.end()), ends.end());
  ValueRuns pieces;
  std::int64_t begin = 0;
  for (const std::int64_t end : ends) {
    Terms terms;
    for (const ValueRuns& part : parts) {
      const Terms& more = *piece_at(part, begin)->terms;
      terms.insert(terms.end(), more.begin(), more.end());
    }
    normalise(terms);
    extend(pieces, end - begin, std::make_shared<const Terms>(std::move(terms)));
    begin = end;
  }
  return pieces;
}

bool reduces(TransferKind kind) {
  return kind == TransferKind::AllReduce || kind == TransferKind::Reduce ||
         kind == TransferKind::ReduceScatter;
}

// The access that a copy or an addition takes its data from, or kNone.
std::uint32_t source_access(const Program& program, CallId call) {
  const CallKind kind = program.calls[call].kind;
  if (kind != CallKind::Copy && kind != CallKind::Accumulate) return kNone;
  for (const Access& access : program.accesses_of(call)) {
    if (access.mode == AccessMode::Read) return &access - program.accesses.data();
  }
  return kNone;
}

}  // namespace

CallId call_of_access(const Program& program, std::uint32_t access) {
  const auto after = std::partition_point(program.calls.begin(), program.calls.end(),
                                          [&](const Call& c) { return c.first_access <= access; });
  return static_cast<CallId>(after - program.calls.begin() - 1);
}

const ValueRuns& Values::found(RankId rank, std::uint32_t access) {
  return evaluate({Node::Kind::Found, rank, access});
}

ValueRuns Values::held(RankId rank, std::size_t cell) {
  const Stamp stamp = stamps_.held(rank)[cell];
  if (stamp != kNone) evaluate({Node::Kind::Left, rank, stamp});
  return content(rank, stamps_.cells(rank)[cell], stamp);
}

// Depth first with a stack of its own, since a chain of values may be as long as the schedule.
const ValueRuns& Values::evaluate(Node root) {
  constexpr std::uint64_t kStepsForNode = 8;
  std::vector<std::pair<Node, bool>> stack{{root, false}};
  while (!stack.empty()) {
    const auto [node, expanded] = stack.back();
    stack.pop_back();
    if (expanded) {
      ValueRuns& value = values_[node.key()];
      value = compute(node);
      budget_.spend(kStepsForNode + value.size());
    } else if (values_.try_emplace(node.key()).second) {
      stack.emplace_back(node, true);
      for (const Node& source : sources(node)) stack.emplace_back(source, false);
    }
  }
  return known(root);
}

// One that is still being worked out depends on itself, through races on several ranks.
const ValueRuns& Values::known(Node node) const {
  const ValueRuns& value = values_.at(node.key());
  return value.empty() ? unknown_pieces() : value;
}

std::vector<Values::Node> Values::sources(Node node) const {
  std::vector<Node> nodes;
  if (node.kind == Node::Kind::Found) {
    for (const Stamp stamp : stamps_.found(node.rank, node.index)) {
      if (stamp != kNone) nodes.push_back({Node::Kind::Left, node.rank, stamp});
    }
  } else if (node.kind == Node::Kind::Pool) {
    for (const std::uint32_t index : exchanges_.all()[node.index].sides) {
      const ExchangeSide& side = exchanges_.sides()[index];
      const std::uint32_t input = exchanges_.transfer(side).input;
      if (side.gives && input != kNone) nodes.push_back({Node::Kind::Found, side.rank, input});
    }
  } else {
    const Program& program = stamps_.schedule().program_of(node.rank);
    const CallId call = call_of_access(program, node.index);
    if (program.calls[call].kind == CallKind::Communication) {
      const ExchangeSide* side = party_writing(node.rank, call, node.index);
      if (side != nullptr) nodes.push_back({Node::Kind::Pool, 0, side->exchange});
      return nodes;
    }
    const std::uint32_t source = source_access(program, call);
    if (source != kNone) nodes.push_back({Node::Kind::Found, node.rank, source});
    if (program.accesses[node.index].reads()) {
      nodes.push_back({Node::Kind::Found, node.rank, node.index});
    }
  }
  return nodes;
}

ValueRuns Values::compute(Node node) const {
  if (node.kind == Node::Kind::Pool) return pooled(exchanges_.all()[node.index]);
  if (node.kind == Node::Kind::Left) return left_by(node.rank, node.index);
  const std::span<const MemoryRange> cells = stamps_.cells(node.rank, node.index);
  ValueRuns pieces;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const ValueRuns part = content(node.rank, cells[i], stamps_.found(node.rank, node.index)[i]);
    extend(pieces, part, 0, cells[i].end - cells[i].begin);
  }
  return pieces;
}

ValueRuns Values::content(RankId rank, const MemoryRange& cell, Stamp stamp) const {
  const Program& program = stamps_.schedule().program_of(rank);
  const std::int64_t bytes = cell.end - cell.begin;
  if (stamp == kNone) {
    const bool block = program.buffers[cell.buffer].allocation != kNone;
    return uniform(bytes, block ? Terms{{Term::kGarbage, rank}} : Terms{});
  }
  const ValueRuns& left = known({Node::Kind::Left, rank, stamp});
  if (&left == &unknown_pieces()) return stretched(left, bytes);
  const std::int64_t offset = cell.begin - program.accesses[stamp].begin;
  ValueRuns pieces;
  extend(pieces, left, offset, offset + bytes);
  return pieces;
}

ValueRuns Values::left_by(RankId rank, std::uint32_t access) const {
  const Program& program = stamps_.schedule().program_of(rank);
  const CallId id = call_of_access(program, access);
  const Call& call = program.calls[id];
  const Access& written = program.accesses[access];
  const std::int64_t bytes = written.end - written.begin;
  if (call.kind == CallKind::Communication) {
    const ExchangeSide* side = party_writing(rank, id, access);
    return stretched(side != nullptr ? received(*side) : ValueRuns{}, bytes);
  }
  const auto found_by = [&](std::uint32_t other) {
    return stretched(known({Node::Kind::Found, rank, other}), bytes);
  };
  if (written.mode == AccessMode::Update) return found_by(access);
  const std::uint32_t source = source_access(program, id);
  ValueRuns fresh = source != kNone               ? found_by(source)
                    : call.kind == CallKind::Zero ? uniform(bytes, {})
                                                  : uniform(bytes, {{call.name, rank}});
  return written.mode == AccessMode::Add ? summed({found_by(access), fresh}) : fresh;
}

// The sum of what the ranks give, or all of it side by side.
ValueRuns Values::pooled(const Exchange& exchange) const {
  const Transfer& first = exchanges_.transfer(exchanges_.sides()[exchange.sides.front()]);
  const std::size_t members =
      first.point_to_point()
          ? 2
          : stamps_.schedule().communicators[exchange.communicator].members.size();
  if (exchange.fails() || exchange.sides.size() != members) return unknown_pieces();
  std::vector<ValueRuns> parts;
  for (const std::uint32_t index : exchange.sides) {
    const ExchangeSide& side = exchanges_.sides()[index];
    if (!side.gives) continue;
    const std::uint32_t input = exchanges_.transfer(side).input;
    if (input == kNone) return unknown_pieces();
    parts.push_back(known({Node::Kind::Found, side.rank, input}));
    if (parts.back().back().end != parts.front().back().end) return unknown_pieces();
  }
  if (parts.empty()) return unknown_pieces();
  if (reduces(first.kind)) return summed(parts);
  ValueRuns pieces;
  for (const ValueRuns& part : parts) extend(pieces, part, 0, part.back().end);
  return pieces;
}

// Empty where the sizes do not work out.
ValueRuns Values::received(const ExchangeSide& side) const {
  const ValueRuns& pool = known({Node::Kind::Pool, 0, side.exchange});
  const TransferKind kind = exchanges_.transfer(side).kind;
  const bool scattered = kind == TransferKind::ReduceScatter || kind == TransferKind::Scatter;
  if (!scattered && kind != TransferKind::AllToAll) return pool;
  const auto members = static_cast<std::int64_t>(exchanges_.all()[side.exchange].sides.size());
  const std::int64_t givers = scattered ? 1 : members;
  const std::int64_t share = pool.back().end / givers / members;
  ValueRuns pieces;
  for (std::int64_t giver = 0; giver < givers; ++giver) {
    const std::int64_t begin = (giver * members + side.place) * share;
    extend(pieces, pool, begin, begin + share);
  }
  return pieces;
}

const ExchangeSide* Values::party_writing(RankId rank, CallId call, std::uint32_t access) const {
  const Call& communication = stamps_.schedule().program_of(rank).calls[call];
  for (TransferId t = 0; t < communication.transfer_count; ++t) {
    const ExchangeSide& side = exchanges_.side(rank, communication.first_transfer() + t);
    if (exchanges_.transfer(side).output == access && side.exchange != kNone) return &side;
  }
  return nullptr;
}

}  // namespace streamproof::explorer
