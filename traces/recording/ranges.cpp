#include "traces/recording/ranges.hpp"

#include <optional>
#include <utility>

namespace streamproof::traces {
namespace {

constexpr std::size_t kMaxRunsInProgram = 4'000'000;

std::vector<bool> buffers_on_several_streams(const Program& program) {
  std::vector<std::optional<StreamId>> first(program.buffers.size());
  std::vector<bool> several(program.buffers.size());
  for (CallId id = 0; id < program.calls.size(); ++id) {
    for (const Access& access : program.accesses_of(id)) {
      std::optional<StreamId>& stream = first[access.buffer];
      if (!stream) stream = program.calls[id].stream;
      if (*stream != program.calls[id].stream) several[access.buffer] = true;
    }
  }
  return several;
}

bool has_few_runs(const StridedAccess& view) {
  std::int64_t runs = 1;
  for (const StridedAccess::Repeat& repeat : view.repeats) {
    if (repeat.count > kMaxRunsInView / runs) return false;
    runs *= repeat.count;
  }
  return true;
}

void append_runs(const Access& hull, const StridedAccess& view, std::vector<Access>& accesses) {
  const std::size_t first = accesses.size();
  accesses.push_back({hull.buffer, hull.mode, hull.begin, hull.begin + view.length});
  for (const StridedAccess::Repeat& repeat : view.repeats) {
    const std::size_t last = accesses.size();
    for (std::int64_t turn = 1; turn < repeat.count; ++turn) {
      for (std::size_t run = first; run < last; ++run) {
        Access moved = accesses[run];
        moved.begin += turn * repeat.stride;
        moved.end += turn * repeat.stride;
        accesses.push_back(moved);
      }
    }
  }
}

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

bool split_strided(Program& program, const std::vector<StridedAccess>& strided) {
  if (strided.empty()) return true;
  const std::vector<bool> shared = buffers_on_several_streams(program);
  std::vector<Access> accesses;
  std::vector<std::uint32_t> moved_to;
  auto view = strided.begin();
  bool exact = true;
  for (std::size_t index = 0; index < program.accesses.size(); ++index) {
    const Access& access = program.accesses[index];
    moved_to.push_back(static_cast<std::uint32_t>(accesses.size()));
    const StridedAccess* runs = view != strided.end() && view->access == index ? &*view++ : nullptr;
    if (runs != nullptr && shared[access.buffer]) {
      if (has_few_runs(*runs) && accesses.size() - index < kMaxRunsInProgram) {
        append_runs(access, *runs, accesses);
        continue;
      }
      exact = false;
    }
    accesses.push_back(access);
  }
  moved_to.push_back(static_cast<std::uint32_t>(accesses.size()));

  for (Call& call : program.calls) call.first_access = moved_to[call.first_access];
  for (Transfer& transfer : program.transfers) {
    if (transfer.input != kNone) transfer.input = moved_to[transfer.input];
    if (transfer.output != kNone) transfer.output = moved_to[transfer.output];
  }
  program.accesses = std::move(accesses);
  return exact;
}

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
