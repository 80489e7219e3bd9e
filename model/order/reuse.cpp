#include "model/order/reuse.hpp"

#include <set>

namespace streamproof {

std::map<BufferId, std::vector<CallId>> reuse_guards(const Program& program) {
  std::map<BufferId, std::vector<CallId>> guards;
  std::map<BufferId, std::set<StreamId>> marks;
  std::vector<CallId> latest(program.streams.size(), kNone);
  for (CallId id = 0; id < program.calls.size(); ++id) {
    const Call& call = program.calls[id];
    if (call.kind <= CallKind::WaitEvent) {
      if (!call.awaits_event() || call.event() != kNone) latest[call.stream] = id;
    } else if (call.kind == CallKind::RecordStream) {
      marks[call.block()].insert(call.stream);
    } else if (call.releases() && program.buffers[call.block()].allocation != kNone) {
      const auto marked = marks.extract(call.block());
      if (marked.empty()) continue;
      for (const StreamId stream : marked.mapped()) {
        if (program.original_of(stream) == program.owner_of(call.block()) ||
            latest[stream] == kNone)
          continue;
        guards[call.block()].push_back(latest[stream]);
      }
    }
  }
  return guards;
}

CallId release_of(const Program& program, BufferId block) {
  for (CallId id = 0; id < program.calls.size(); ++id) {
    if (program.calls[id].releases() && program.calls[id].block() == block) return id;
  }
  return kNone;
}

}  // namespace streamproof
