#include "report/timeline/bar_words.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "api/diagnostics/describe.hpp"

namespace streamproof::report::timeline {
namespace {

constexpr std::size_t kMostDetailsOfAKind = 6;
constexpr std::size_t kMostFrames = 8;

BarKind bar_kind_of(const Call& call) {
  if (call.kind == CallKind::Kernel) return BarKind::Kernel;
  if (call.kind == CallKind::Communication) return BarKind::Communication;
  if (call.is_work()) return BarKind::Copy;
  return call.is_wait() ? BarKind::Wait : BarKind::Call;
}

std::string memory_of_access(const Schedule& run, RankId rank, const Access& access) {
  return range_name(run, rank, {access.buffer, access.begin, access.end});
}

std::string subtitle_of(const Schedule& run, CallRef ref) {
  const Program& program = run.program_of(ref.rank);
  const Call& call = program.calls[ref.call];
  if (call.kind >= CallKind::Allocate && call.kind <= CallKind::Release) {
    return buffer_name(run, ref.rank, call.block());
  }
  if (call.kind == CallKind::WaitStream) {
    return std::string(run.text(program.streams[call.source()].name));
  }
  const auto transfers = program.transfers_of(ref.call);
  if (transfers.size() == 1 && transfers[0].point_to_point()) {
    return fmt::format("{} rank {}", transfers[0].kind == TransferKind::Send ? "to" : "from",
                       transfers[0].peer);
  }
  const auto accesses = program.accesses_of(ref.call);
  if (accesses.empty()) return {};
  const auto written = std::find_if(accesses.begin(), accesses.end(),
                                    [](const Access& access) { return access.writes(); });
  return buffer_name(run, ref.rank, (written == accesses.end() ? accesses[0] : *written).buffer);
}

template <class Items, class Describe>
void add_details(const Items& items, std::vector<std::string>& lines, Describe describe_item) {
  for (std::size_t i = 0; i < std::min(items.size(), kMostDetailsOfAKind); ++i) {
    lines.push_back(describe_item(items[i]));
  }
  if (items.size() > kMostDetailsOfAKind) {
    lines.push_back(fmt::format("and {} more", items.size() - kMostDetailsOfAKind));
  }
}

// The innermost loops and callers. `describe` gives them all, which is too much for every call.
void add_context(const Schedule& run, const Program& program, FrameId innermost,
                 std::vector<std::string>& lines) {
  std::vector<std::string> loops;
  std::vector<std::string> callers;
  FrameId f = innermost;
  for (; f != kNone && loops.size() + callers.size() < kMostFrames; f = program.frames[f].parent) {
    const Frame& frame = program.frames[f];
    if (frame.kind == Frame::Kind::Function) {
      const Statement& caller = run.symbols->statement(frame.statement);
      callers.push_back("called from " + file_and_line(run.text(caller.file), caller.line));
    } else {
      loops.insert(loops.begin(), describe_iteration(run, frame));
    }
  }
  if (!loops.empty()) lines.push_back(join(loops, ", "));
  lines.insert(lines.end(), callers.begin(), callers.end());
  if (f != kNone) lines.emplace_back("and so on outwards");
}

}  // namespace

std::string_view verb_of(AccessMode mode) {
  switch (mode) {
    case AccessMode::Read: return "reads";
    case AccessMode::Write: return "writes";
    case AccessMode::Update: return "reads and writes";
    case AccessMode::Add: return "adds to";
    case AccessMode::Inspect: break;
  }
  return "checks";
}

std::string name_of(const Schedule& run, CallRef call) {
  const Call& made = run.program_of(call.rank).calls[call.call];
  return made.kind == CallKind::Abort ? "assert fails" : std::string(run.text(made.name));
}

Bar bar_for(const Schedule& run, CallRef call, StringTable& strings) {
  const Program& program = run.program_of(call.rank);
  const Call& made = program.calls[call.call];
  std::vector<std::string> lines;
  add_details(program.transfers_of(call.call), lines, [&](const Transfer& transfer) {
    return fmt::format("{} on {}", describe_transfer(run, transfer),
                       run.text(run.communicator_of(call.rank, transfer.group).name));
  });
  add_details(program.accesses_of(call.call), lines, [&](const Access& access) {
    return fmt::format("{} {}", verb_of(access.mode), memory_of_access(run, call.rank, access));
  });
  add_context(run, program, made.frame, lines);

  Bar bar;
  bar.kind = bar_kind_of(made);
  bar.name = made.kind == CallKind::Abort ? strings.text(name_of(run, call))
                                          : strings.name(run, made.name);
  bar.subtitle = strings.text(subtitle_of(run, call));
  bar.details = strings.lines(lines);
  bar.source = strings.source(run, made.statement);
  bar.call = call.call;
  return bar;
}

}  // namespace streamproof::report::timeline
