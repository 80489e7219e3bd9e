#include "report/describe.hpp"

#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include "report/loop_turn.hpp"

namespace streamproof::report {

std::string file_and_line(std::string_view file, std::uint32_t line) {
  return line == 0 ? std::string(file) : fmt::format("{}:{}", file, line);
}

std::string file_and_line(std::string_view file, std::uint32_t line,
                          std::string_view current_file) {
  return file == current_file && line > 0 ? fmt::format("line {}", line)
                                          : file_and_line(file, line);
}

Site describe_site(const Schedule& run, StatementId statement) {
  const Statement& source = run.symbols->statement(statement);
  return {std::string(run.text(source.file)), source.line, source.column,
          std::string(run.text(source.text)), std::string(run.text(source.function))};
}

OperationView describe(const Schedule& run, const Operation& op) {
  const Program& program = run.program_of(op.rank);
  const Call& call = program.calls[op.call];
  const Transfer* member =
      call.batch && op.transfer != kNone ? &program.transfers[op.transfer] : nullptr;
  OperationView view;
  view.name = member != nullptr ? to_string(member->kind) : run.text(call.name);
  view.stream = run.text(program.streams[call.stream].name);
  view.site = describe_site(run, member != nullptr ? member->statement : call.statement);
  for (FrameId f = call.frame; f != kNone; f = program.frames[f].parent) {
    const Frame& frame = program.frames[f];
    if (frame.kind == Frame::Kind::Function) {
      view.callers.push_back(describe_site(run, frame.statement));
    } else {
      view.loops.push_back(describe_turn(run, frame));
    }
  }
  std::reverse(view.loops.begin(), view.loops.end());
  return view;
}

std::string buffer_name(const Schedule& run, RankId rank, BufferId buffer) {
  const Buffer& named = run.program_of(rank).buffers[buffer];
  if (named.copy == kNone) return std::string(run.text(named.name));
  return fmt::format("{}[{}]", run.text(named.name), named.copy);
}

std::pair<std::int64_t, std::int64_t> element_range(const Schedule& run, RankId rank,
                                                    const MemoryRange& range) {
  const std::int64_t element = element_bytes(run.program_of(rank).buffers[range.buffer].dtype);
  return {range.begin / element, (range.end - 1) / element + 1};
}

std::string range_name(const Schedule& run, RankId rank, const MemoryRange& range) {
  const Buffer& buffer = run.program_of(rank).buffers[range.buffer];
  std::string name = buffer_name(run, rank, range.buffer);
  if (range.begin == 0 && range.end == buffer.bytes) return name;
  const auto [begin, end] = element_range(run, rank, range);
  return fmt::format("{}[{}:{}]", name, begin, end);
}

std::string describe_transfer(const Schedule& run, const Transfer& transfer) {
  std::string text(to_string(transfer.kind));
  if (transfer.kind != TransferKind::Barrier && transfer.count != Transfer::kAnyCount) {
    text += fmt::format(" of {} {}", transfer.count,
                        transfer.dtype ? to_string(*transfer.dtype) : "elements");
  }
  if (transfer.peer != kNone) {
    const bool from = transfer.kind == TransferKind::Recv ||
                      transfer.kind == TransferKind::Broadcast ||
                      transfer.kind == TransferKind::Scatter;
    text += fmt::format(" {} rank {}", from ? "from" : "to", transfer.peer);
  }
  if (transfer.tag != kNone) text += fmt::format(" tagged {}", run.text(transfer.tag));
  return text;
}

std::string describe_transfer(const Schedule& run, const Operation& op) {
  return describe_transfer(run, run.program_of(op.rank).transfers[op.transfer]);
}

std::string format_duration(Nanoseconds time) {
  const bool seconds = std::abs(time) >= 1'000'000'000;
  const bool millis = std::abs(time) >= 1'000'000;
  const double unit = seconds ? 1e9 : millis ? 1e6 : 1e3;
  std::string number = fmt::format("{:.3f}", static_cast<double>(time) / unit);
  while (number.back() == '0') number.pop_back();
  if (number.back() == '.') number.pop_back();
  return number + (seconds ? " s" : millis ? " ms" : " us");
}

}  // namespace streamproof::report
