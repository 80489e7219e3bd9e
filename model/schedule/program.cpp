#include "model/schedule/program.hpp"

#include <bit>

#include "support/hash.hpp"

namespace streamproof {
namespace {

constexpr std::uint64_t kOddMultiplier = 0x9e3779b97f4a7c15U;

template <class AnyProgram, class Visit>
void for_each_table(AnyProgram& p, Visit visit) {
  std::size_t index = 1;  // after the events
  const auto each = [&](auto&... tables) { (visit(tables, index++), ...); };
  each(p.streams, p.buffers, p.groups, p.calls, p.accesses, p.transfers, p.frames, p.sums,
       p.sum_names, p.choices, p.delays);
}

}  // namespace

StreamId Program::default_stream(std::uint16_t device) const {
  for (std::size_t s = 0; s < streams.size(); ++s) {
    if (streams[s].kind == Stream::Kind::Default && streams[s].owner == device) return s;
  }
  return kNoStream;
}

Program::Extent Program::extent() const {
  Extent sizes{events};
  for_each_table(*this, [&](const auto& table, std::size_t i) { sizes[i] = table.size(); });
  return sizes;
}

void Program::truncate(const Extent& extent) {
  events = extent[0];
  for_each_table(*this, [&](auto& table, std::size_t i) { table.resize(extent[i]); });
}

std::uint64_t Program::hash() const {
  // A table is folded with one multiplication for each entry, and only the result is scrambled.
  Hash hash;
  const auto add = [&](const auto& table, auto word_of) {
    std::uint64_t folded = 0;
    for (const auto& entry : table)
      folded = std::rotl(folded + word_of(entry), 23) * kOddMultiplier;
    hash.add(folded);
  };
  const auto join = [](std::uint64_t a, std::uint64_t b) { return a * kOddMultiplier + b; };
  add(buffers, [](const Buffer& buffer) { return buffer.bytes; });
  add(calls, [](const Call& call) {
    return (std::uint64_t{call.name} << 32) + Call::raw_operand(call) + call.stream + call.duration;
  });
  add(accesses,
      [&](const Access& access) { return join(access.begin, access.end ^ access.buffer); });
  add(transfers, [&](const Transfer& transfer) { return join(transfer.peer, transfer.tag); });
  add(frames, [](const Frame& frame) { return frame.value; });
  add(groups, [](const Group& group) { return group.peer; });
  add(choices, [&](const Choice& choice) { return join(choice.outcome, choice.text); });
  return hash.value();
}

}  // namespace streamproof
