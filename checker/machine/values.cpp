#include "checker/machine/values.hpp"

#include <algorithm>

namespace streamproof::explorer {
namespace {

Pieces uniform(std::int64_t bytes, Terms terms) {
  return {{bytes, std::make_shared<const Terms>(std::move(terms))}};
}

const Pieces& unknown_pieces() {
  static const Pieces unknown = uniform(1, {{Term::kUnknown}});
  return unknown;
}

void extend(Pieces& pieces, std::int64_t bytes, const std::shared_ptr<const Terms>& terms) {
  if (bytes <= 0) return;
  if (!pieces.empty() && (pieces.back().terms == terms || *pieces.back().terms == *terms)) {
    pieces.back().end += bytes;
  } else {
    pieces.push_back({bytes + (pieces.empty() ? 0 : pieces.back().end), terms});
  }
}

Pieces::const_iterator piece_at(const Pieces& pieces, std::int64_t offset) {
  return std::partition_point(pieces.begin(), pieces.end(),
                              [&](const Piece& piece) { return piece.end <= offset; });
}

void extend(Pieces& pieces, const Pieces& source, std::int64_t begin, std::int64_t end) {
  for (auto piece = piece_at(source, begin); piece != source.end() && begin < end; ++piece) {
    extend(pieces, std::min(piece->end, end) - begin, piece->terms);
    begin = piece->end;
  }
}

// The same elements in another number of bytes, as after a cast.
Pieces stretched(const Pieces& source, std::int64_t bytes) {
  if (source.empty()) return stretched(unknown_pieces(), bytes);
  if (source.back().end == bytes) return source;
  __extension__ using Wide = __int128;
  Pieces pieces;
  std::int64_t begin = 0;
  for (const Piece& piece : source) {
    const auto end = static_cast<std::int64_t>(Wide{piece.end} * bytes / source.back().end);
    extend(pieces, end - begin, piece.terms);
    begin = end;
  }
  return pieces;
}

// All at once, so that a sum over many ranks is sorted only once. They are equally long.
Pieces summed(const std::vector<Pieces>& parts) {
  std::vector<std::int64_t> ends;
  for (const Pieces& part : parts) {
    for (const Piece& piece : part) ends.push_back(piece.end);
  }
  std::sort(ends.begin(), ends.end());
  ends.erase(std::unique(ends.begin(), ends.end()), ends.end());
  Pieces pieces;
  std::int64_t begin = 0;
  for (const std::int64_t end : ends) {
    Terms terms;
    for (const Pieces& part : parts) {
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

const Pieces& Values::found(RankId rank, std::uint32_t access) {
  return evaluate({Node::Kind::Found, rank, access});
}

Pieces Values::held(RankId rank, std::size_t cell) {
  const Stamp stamp = stamps_.held(rank)[cell];
  if (stamp != kNone) evaluate({Node::Kind::Left, rank, stamp});
  return content(rank, stamps_.cells(rank)[cell], stamp);
}

// Depth first with a stack of its own, since a chain of values may be as long as the schedule.
const Pieces& Values::evaluate(Node root) {
  constexpr std::uint64_t kStepsForNode = 8;
  std::vector<std::pair<Node, bool>> stack{{root, false}};
  while (!stack.empty()) {
    const auto [node, expanded] = stack.back();
    stack.pop_back();
    if (expanded) {
      Pieces& value = values_[node.key()];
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
const Pieces& Values::known(Node node) const {
  const Pieces& value = values_.at(node.key());
  return value.empty() ? unknown_pieces() : value;
}

std::vector<Values::Node> Values::sources(Node node) const {
  std::vector<Node> nodes;
  if (node.kind == Node::Kind::Found) {
    for (const Stamp stamp : stamps_.found(node.rank, node.index)) {
      if (stamp != kNone) nodes.push_back({Node::Kind::Left, node.rank, stamp});
    }
  } else if (node.kind == Node::Kind::Pool) {
    for (const std::uint32_t index : exchanges_.all()[node.index].parties) {
      const Party& party = exchanges_.parties()[index];
      const std::uint32_t input = exchanges_.transfer(party).input;
      if (party.gives && input != kNone) nodes.push_back({Node::Kind::Found, party.rank, input});
    }
  } else {
    const Program& program = stamps_.schedule().program_of(node.rank);
    const CallId call = call_of_access(program, node.index);
    if (program.calls[call].kind == CallKind::Communication) {
      const Party* party = party_writing(node.rank, call, node.index);
      if (party != nullptr) nodes.push_back({Node::Kind::Pool, 0, party->exchange});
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

Pieces Values::compute(Node node) const {
  if (node.kind == Node::Kind::Pool) return pooled(exchanges_.all()[node.index]);
  if (node.kind == Node::Kind::Left) return left_by(node.rank, node.index);
  const std::span<const Cell> cells = stamps_.cells(node.rank, node.index);
  Pieces pieces;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const Pieces part = content(node.rank, cells[i], stamps_.found(node.rank, node.index)[i]);
    extend(pieces, part, 0, cells[i].end - cells[i].begin);
  }
  return pieces;
}

Pieces Values::content(RankId rank, const Cell& cell, Stamp stamp) const {
  const Program& program = stamps_.schedule().program_of(rank);
  const std::int64_t bytes = cell.end - cell.begin;
  if (stamp == kNone) {
    const bool block = program.buffers[cell.buffer].allocation != kNone;
    return uniform(bytes, block ? Terms{{Term::kGarbage, rank}} : Terms{});
  }
  const Pieces& left = known({Node::Kind::Left, rank, stamp});
  if (&left == &unknown_pieces()) return stretched(left, bytes);
  const std::int64_t offset = cell.begin - program.accesses[stamp].begin;
  Pieces pieces;
  extend(pieces, left, offset, offset + bytes);
  return pieces;
}

Pieces Values::left_by(RankId rank, std::uint32_t access) const {
  const Program& program = stamps_.schedule().program_of(rank);
  const CallId id = call_of_access(program, access);
  const Call& call = program.calls[id];
  const Access& written = program.accesses[access];
  const std::int64_t bytes = written.end - written.begin;
  if (call.kind == CallKind::Communication) {
    const Party* party = party_writing(rank, id, access);
    return stretched(party != nullptr ? received(*party) : Pieces{}, bytes);
  }
  const auto found_by = [&](std::uint32_t other) {
    return stretched(known({Node::Kind::Found, rank, other}), bytes);
  };
  if (written.mode == AccessMode::Update) return found_by(access);
  const std::uint32_t source = source_access(program, id);
  Pieces fresh = source != kNone               ? found_by(source)
                 : call.kind == CallKind::Zero ? uniform(bytes, {})
                                               : uniform(bytes, {{call.name, rank}});
  return written.mode == AccessMode::Add ? summed({found_by(access), fresh}) : fresh;
}

// The sum of what the ranks give, or all of it side by side.
Pieces Values::pooled(const Exchange& exchange) const {
  const Transfer& first = exchanges_.transfer(exchanges_.parties()[exchange.parties.front()]);
  const std::size_t members =
      first.point_to_point()
          ? 2
          : stamps_.schedule().communicators[exchange.communicator].members.size();
  if (exchange.fails() || exchange.parties.size() != members) return unknown_pieces();
  std::vector<Pieces> parts;
  for (const std::uint32_t index : exchange.parties) {
    const Party& party = exchanges_.parties()[index];
    if (!party.gives) continue;
    const std::uint32_t input = exchanges_.transfer(party).input;
    if (input == kNone) return unknown_pieces();
    parts.push_back(known({Node::Kind::Found, party.rank, input}));
    if (parts.back().back().end != parts.front().back().end) return unknown_pieces();
  }
  if (parts.empty()) return unknown_pieces();
  if (reduces(first.kind)) return summed(parts);
  Pieces pieces;
  for (const Pieces& part : parts) extend(pieces, part, 0, part.back().end);
  return pieces;
}

// Empty where the sizes do not work out.
Pieces Values::received(const Party& party) const {
  const Pieces& pool = known({Node::Kind::Pool, 0, party.exchange});
  const TransferKind kind = exchanges_.transfer(party).kind;
  const bool scattered = kind == TransferKind::ReduceScatter || kind == TransferKind::Scatter;
  if (!scattered && kind != TransferKind::AllToAll) return pool;
  const auto members = static_cast<std::int64_t>(exchanges_.all()[party.exchange].parties.size());
  const std::int64_t givers = scattered ? 1 : members;
  const std::int64_t share = pool.back().end / givers / members;
  Pieces pieces;
  for (std::int64_t giver = 0; giver < givers; ++giver) {
    const std::int64_t begin = (giver * members + party.place) * share;
    extend(pieces, pool, begin, begin + share);
  }
  return pieces;
}

const Party* Values::party_writing(RankId rank, CallId call, std::uint32_t access) const {
  const Call& communication = stamps_.schedule().program_of(rank).calls[call];
  for (TransferId t = 0; t < communication.transfer_count; ++t) {
    const Party& party = exchanges_.party(rank, communication.first_transfer() + t);
    if (exchanges_.transfer(party).output == access && party.exchange != kNone) return &party;
  }
  return nullptr;
}

}  // namespace streamproof::explorer
