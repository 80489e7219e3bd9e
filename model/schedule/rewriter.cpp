#include "model/schedule/rewriter.hpp"

#include "model/schedule/verifier.hpp"

namespace streamproof {

ProgramRewriter::ProgramRewriter(const Program& old)
    : old_(old), new_(old), events_(old.events, kNone) {
  new_.events = 0;
  new_.calls.clear();
  new_.accesses.clear();
  new_.transfers.clear();
  new_.delays.clear();
}

void ProgramRewriter::copy(CallId id, bool with_accesses) {
  const CallId new_id = new_.calls.size();
  Call& call = new_.calls.emplace_back(old_.calls[id]);
  call.first_access = new_.accesses.size();
  if (!old_.delays.empty()) new_.delays.push_back(old_.delays[id]);
  if (with_accesses) {
    for (const Access& access : old_.accesses_of(id)) new_.accesses.push_back(access);
  }
  if (call.kind == CallKind::Record) {
    call.operand_ = events_[call.event()] = new_.events++;
  } else if (call.reads_event() && call.event() != kNone) {
    call.operand_ = events_[call.event()];
  } else if (call.kind == CallKind::Allocate) {
    new_.buffers[call.block()].allocation = new_id;
  }
  if (call.kind != CallKind::Communication) return;
  call.operand_ = new_.transfers.size();
  for (const Transfer& old : old_.transfers_of(id)) {
    Transfer& transfer = new_.transfers.emplace_back(old);
    transfer.call = new_id;
    for (std::uint32_t* access : {&transfer.input, &transfer.output}) {
      if (*access != kNone) *access += call.first_access - old_.calls[id].first_access;
    }
  }
}

void ProgramRewriter::copy_onto(CallId id, std::span<const StreamId> streams, bool with_event) {
  copy(id);
  Call& call = new_.calls.back();
  call.stream = streams[call.stream];
  if (call.kind == CallKind::WaitStream) call.operand_ = streams[call.source()];
  if (call.reads_event() && !with_event) call.operand_ = kNone;
}

void ProgramRewriter::remove(CallId id) {
  insert(id).add(CallKind::Nop, old_.host_of(old_.calls[id]));
  if (!old_.delays.empty()) new_.delays.back() = old_.delays[id];
}

ProgramBuilder ProgramRewriter::insert(CallId anchor) {
  if (!old_.delays.empty()) new_.delays.push_back(0);
  const Call& call = old_.calls[anchor];
  return ProgramBuilder(new_, {call.statement, call.frame, 0, old_.host_of(call)});
}

Schedule rewrite(Schedule schedule, const std::function<void(ProgramRewriter&)>& edit) {
  for (std::shared_ptr<const Program>& program : schedule.programs) {
    ProgramRewriter rewriter(*program);
    edit(rewriter);
    program = std::make_shared<const Program>(std::move(rewriter).finish());
  }
  verify_if_enabled(schedule);
  return schedule;
}

}  // namespace streamproof
