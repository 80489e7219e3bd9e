#include "model/schedule/rewriter.hpp"

#include "model/schedule/verifier.hpp"

namespace streamproof {

ProgramRewriter::ProgramRewriter(const Program& old) : old_(old), new_(old) {
  new_.events = 0;
  new_.calls.clear();
  new_.accesses.clear();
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
    call.operand_ = events_.emplace_back(new_.events++);
  } else if (call.reads_event() && call.event() != kNone) {
    call.operand_ = events_[call.event()];
  } else if (call.kind == CallKind::Allocate) {
    new_.buffers[call.block()].allocation = new_id;
  }
  if (call.kind != CallKind::Communication) return;
  for (Transfer& transfer :
       std::span(&new_.transfers[call.first_transfer()], call.transfer_count)) {
    transfer.call = new_id;
    for (std::uint32_t* access : {&transfer.input, &transfer.output}) {
      if (*access != kNone) *access += call.first_access - old_.calls[id].first_access;
    }
  }
}

void ProgramRewriter::remove(CallId id) {
  insert(id).add(CallKind::Nop, old_.host);
  if (!old_.delays.empty()) new_.delays.back() = old_.delays[id];
}

ProgramBuilder ProgramRewriter::insert(CallId anchor) {
  if (!old_.delays.empty()) new_.delays.push_back(0);
  return ProgramBuilder(new_, {old_.calls[anchor].statement, old_.calls[anchor].frame});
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
