#include "model/order/issue_orders.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "model/schedule/rewriter.hpp"

namespace streamproof {
namespace {

std::set<StreamId> hosts_that_allocate_early(const Program& program) {
  std::set<StreamId> early;
  std::map<StreamId, std::set<StreamId>> allocators;  // of each pool, so far
  for (const Call& call : program.calls) {
    if (!call.manages_block() || program.buffers[call.block()].allocation == kNone) continue;
    std::set<StreamId>& hosts = allocators[program.owner_of(call.block())];
    if (call.kind == CallKind::Allocate) hosts.insert(program.host_of(call));
    if (!call.releases()) continue;
    for (const StreamId host : hosts) {
      if (host != program.host_of(call)) early.insert(host);
    }
  }
  return early;
}

// For each call, one more than the last call of the host `late` that must be issued before it.
std::vector<CallId> calls_needed_of(const Program& program, StreamId late) {
  struct Block {
    CallId exists = 0;
    CallId used = 0;
    std::set<StreamId> waiters;  // hosts whose waits may be what makes its release safe
  };
  std::vector<CallId> needs(program.calls.size());
  std::vector<CallId> hosts(program.streams.size());
  std::vector<CallId> events(program.events);
  std::vector<CallId> groups(program.groups.size());
  std::vector<Block> blocks(program.buffers.size());
  for (CallId id = 0; id < program.calls.size(); ++id) {
    const Call& call = program.calls[id];
    const StreamId host = program.host_of(call);
    CallId& need = hosts[host];
    const auto follow = [&](CallId other) { need = std::max(need, other); };
    if (host == late) need = id + 1;
    if (call.reads_event() && call.event() != kNone) follow(events[call.event()]);
    if (call.kind == CallKind::Record) events[call.event()] = need;
    for (const Access& access : program.accesses_of(id)) follow(blocks[access.buffer].exists);
    if (call.kind == CallKind::Communication) {
      follow(groups[program.group_of(call)]);
      groups[program.group_of(call)] = need;
    }
    for (const Access& access : program.accesses_of(id)) {
      Block& block = blocks[access.buffer];
      block.used = std::max(block.used, need);
      if (program.buffers[access.buffer].allocation != kNone &&
          program.original_of(call.stream) != program.owner_of(access.buffer)) {
        block.waiters.insert(host);
      }
    }
    if (call.manages_block()) {
      Block& block = blocks[call.block()];
      follow(block.exists);
      if (call.kind >= CallKind::Free) {
        follow(block.used);
        for (const StreamId waiter : block.waiters) follow(hosts[waiter]);
      }
      block.used = std::max(block.used, need);
      if (call.kind != CallKind::RecordStream) block.exists = need;
    }
    needs[id] = need;
  }
  return needs;
}

}  // namespace

void for_each_other_issue_order(
    const Schedule& schedule,
    const std::function<void(const std::shared_ptr<const Schedule>&)>& visit) {
  std::set<StreamId> hosts;
  for (const auto& program : schedule.programs) {
    if (program->has_threads()) hosts.merge(hosts_that_allocate_early(*program));
  }
  for (const StreamId late : hosts) {
    const auto delay = [&](ProgramRewriter& rewriter) {
      const std::vector<CallId> needs = calls_needed_of(rewriter.old(), late);
      std::vector<CallId> order(needs.size());
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(order.begin(), order.end(),
                       [&](CallId a, CallId b) { return needs[a] < needs[b]; });
      for (const CallId id : order) rewriter.copy(id);
    };
    visit(std::make_shared<const Schedule>(rewrite(schedule, delay)));
  }
}

}  // namespace streamproof
