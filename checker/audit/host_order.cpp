#include "checker/audit/host_order.hpp"

#include <algorithm>

#include "model/order/clocks.hpp"

namespace streamproof::audit {
namespace {

// `elapsed_time` is not recorded, so an event counts as a timer's unless it only orders work.
std::vector<bool> find_timing_events(const Program& program) {
  std::vector<bool> orders(program.events);
  std::vector<bool> timing(program.events);
  for (const Call& call : program.calls) {
    if (!call.reads_event() || call.event() == kNone) continue;
    (call.incidental ? timing : orders)[call.event()] = true;
  }
  for (EventId event = 0; event < program.events; ++event) {
    if (!orders[event]) timing[event] = true;
  }
  return timing;
}

bool touches_host_memory(const Program& program, CallId id) {
  return std::ranges::any_of(program.accesses_of(id), [&](const Access& each) {
    return program.buffers[each.buffer].pinned;
  });
}

bool matters_to_host(const Program& program, CallId id, const std::vector<bool>& timing) {
  const Call& call = program.calls[id];
  if (program.is_host(call.stream)) return false;
  if (call.kind == CallKind::Record) return !call.implicit && timing[call.event()];
  // A send may end before its peer has done anything.
  const auto tells_of_peer = [](const Transfer& each) { return each.kind != TransferKind::Send; };
  return touches_host_memory(program, id) ||
         std::ranges::any_of(program.transfers_of(id), tells_of_peer);
}

}  // namespace

HostOrder::HostOrder(const Schedule& run) {
  for (std::size_t i = 0; i < run.programs.size(); ++i) add(i, *run.programs[i]);
}

void HostOrder::add(std::size_t index, const Program& program) {
  const std::vector<bool> timing = find_timing_events(program);
  std::map<StreamId, std::vector<std::pair<CallId, Position>>> issued;
  std::map<std::pair<StreamId, StreamId>, std::size_t> followed;  // by host and stream
  Clocks clocks(program);
  std::uint32_t work = 0;
  for (CallId id = 0; id < program.calls.size(); ++id) {
    clocks.step();
    const Call& call = program.calls[id];
    const Position here{work, call.statement};
    if (call.is_work()) ++work;
    if (matters_to_host(program, id, timing)) issued[call.stream].emplace_back(id, here);
    if (!call.is_wait() && !call.reads_event()) continue;
    const StreamId host = program.host_of(call);
    const Clock clock = clocks.of_stream(host);
    for (const auto& [stream, calls] : issued) {
      std::size_t& next = followed[{host, stream}];
      for (; next < calls.size() && clock.follows(stream, calls[next].first); ++next) {
        const CallId awaited = calls[next].first;
        const bool moves_data = std::ranges::any_of(
            program.transfers_of(awaited),
            [](const Transfer& each) { return each.kind != TransferKind::Barrier; });
        waits_[{index, host, calls[next].second}] = {
            here, moves_data && !touches_host_memory(program, awaited)};
      }
    }
  }
}

// Between two waits with no work in between, the script may still do anything.
bool HostOrder::is_kept_by(const Schedule& edited, bool replaces) const {
  const HostOrder other(edited);
  return std::ranges::all_of(waits_, [&](const auto& wait) {
    if (replaces && wait.second.for_gpu_data) return true;
    const auto found = other.waits_.find(wait.first);
    if (found == other.waits_.end()) return false;
    const Position& now = found->second.position;
    return now == wait.second.position || now.work_before < wait.second.position.work_before;
  });
}

}  // namespace streamproof::audit
