#include "traces/recording/kinds.hpp"

#include <utility>

namespace streamproof::traces {
namespace {

bool is_plain_copy(const Program& program, const Access& from, const Access& to) {
  const auto elements = [&](const Access& access) {
    return (access.end - access.begin) / element_bytes(program.buffers[access.buffer].dtype);
  };
  return from.mode == AccessMode::Read && to.mode == AccessMode::Write && !from.overlaps(to) &&
         elements(from) == elements(to);
}

void settle_kernel(Program& program, CallId id, std::string_view name) {
  Call& call = program.calls[id];
  const std::span<const Access> accesses = program.accesses_of(id);
  if (accesses.size() == 1) {
    if (name == "item" && accesses[0].mode == AccessMode::Read) call.kind = CallKind::Item;
    if (name == "zero_" && accesses[0].mode == AccessMode::Write) call.kind = CallKind::Zero;
  }
  if (accesses.size() != 2 || (name != "copy_" && name != "_to_copy")) return;
  if (is_plain_copy(program, accesses[1], accesses[0])) {
    std::swap(program.accesses[call.first_access], program.accesses[call.first_access + 1]);
  }
  if (is_plain_copy(program, accesses[0], accesses[1])) call.kind = CallKind::Copy;
}

}  // namespace

void settle_kinds(Program& program, const Symbols& symbols) {
  for (const Access& access : program.accesses) {
    Buffer& buffer = program.buffers[access.buffer];
    const std::int64_t element = element_bytes(buffer.dtype);
    if (access.begin % element != 0 || access.end % element != 0) buffer.dtype = DType::U8;
  }
  for (CallId id = 0; id < program.calls.size(); ++id) {
    const Call& call = program.calls[id];
    if (call.kind == CallKind::Kernel) settle_kernel(program, id, symbols.name(call.name));
  }
}

}  // namespace streamproof::traces
