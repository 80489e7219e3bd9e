#include "checker/machine/stalls.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "checker/check/finding_key.hpp"

namespace streamproof::explorer {
namespace {

Operation operation_of(const Machine& machine, const ExchangeSide& side) {
  return {side.rank, machine.queues().tasks()[side.task].call, side.transfer};
}

bool waits_in_query(const Machine& machine, LaneId lane) {
  if (machine.drained(lane)) return false;
  const Task& task = machine.queues().tasks()[machine.head(lane)];
  return machine.queues().schedule().call(task).kind == CallKind::Query;
}

// Gathers ranks by what they do.
class BehaviourGroups {
 public:
  // `op` is that of the first of the ranks, which are ascending.
  void add(const std::vector<std::int64_t>& behaviour, const Operation& op,
           std::span<const RankId> ranks) {
    const auto [known, is_new] = places_.try_emplace(behaviour, groups_.size());
    if (is_new) groups_.emplace_back();
    RankBehaviour& group = groups_[known->second];
    group.ranks.insert(group.ranks.end(), ranks.begin(), ranks.end());
    if (!is_new && op.rank > group.ranks.front()) return;
    std::swap(group.ranks.front(), group.ranks[group.ranks.size() - ranks.size()]);
    group.call = op.call;
    group.transfer = op.transfer;
  }

  std::vector<RankBehaviour> take() {
    for (RankBehaviour& group : groups_) std::sort(group.ranks.begin(), group.ranks.end());
    return std::move(groups_);
  }

 private:
  std::vector<RankBehaviour> groups_;
  std::map<std::vector<std::int64_t>, std::size_t> places_;
};

std::vector<RankBehaviour> stuck_hosts(const Machine& machine) {
  const Queues& queues = machine.queues();
  BehaviourGroups groups;
  for (const RankId rank : queues.symmetry().representatives()) {
    const std::vector<Call>& calls = queues.schedule().program_of(rank).calls;
    if (queues.schedule().ranks[rank].absent) continue;
    CallId call = kNone;
    for (LaneId lane = queues.first_lane(rank); lane < queues.end_lane(rank); ++lane) {
      if (queues.schedule().program_of(rank).is_host(lane - queues.first_lane(rank)) &&
          !machine.drained(lane)) {
        call = std::min(call, queues.tasks()[machine.head(lane)].call);
      }
    }
    if (call == kNone && !calls.empty() && calls.back().kind == CallKind::Abort) {
      call = static_cast<CallId>(calls.size() - 1);
    }
    groups.add({call == kNone ? kNone : calls[call].statement}, {rank, call},
               machine.queues().symmetry().ranks_like(rank));
  }
  return groups.take();
}

std::vector<RankBehaviour> issued_in(const Machine& machine, const Exchange& exchange) {
  BehaviourGroups groups;
  for (const std::uint32_t index : exchange.sides) {
    const ExchangeSide& side = machine.exchanges().sides()[index];
    const Transfer& t = machine.exchanges().transfer(side);
    groups.add({t.statement, static_cast<int>(t.kind), t.count, t.peer, t.tag, t.reduction,
                t.dtype ? static_cast<int>(*t.dtype) : -1},
               operation_of(machine, side), machine.queues().symmetry().ranks_like(side.rank));
  }
  for (const RankId& rank : exchange.missing) {
    const std::vector<CommunicatorId>& named =
        machine.queues().schedule().ranks[rank].communicators;
    const bool stands_for_class =
        std::find(named.begin(), named.end(), exchange.communicator) != named.end();
    groups.add(
        {}, {rank, kNone},
        stands_for_class ? machine.queues().symmetry().ranks_like(rank) : std::span(&rank, 1));
  }
  return groups.take();
}

// Why the head of one lane cannot go on. Only a wait for a peer's call is a link of a cycle.
struct LaneWait {
  LaneId on = 0;
  const ExchangeSide* blocked = nullptr;
  const ExchangeSide* awaited = nullptr;
};

// A host is never really left in a query: it would have been told False.
std::vector<LaneWait> waits_of_lane(const Machine& machine, LaneId lane, Budget& budget) {
  std::vector<LaneWait> waits;
  if (machine.drained(lane) || waits_in_query(machine, lane)) return waits;
  const std::vector<Task>& tasks = machine.queues().tasks();
  const TaskId head = machine.head(lane);
  for (const TaskId other : machine.queues().waits(head)) {
    if (!machine.ended(other)) waits.push_back({tasks[other].lane});
  }
  if (!machine.started(head)) return waits;
  const Exchanges& exchanges = machine.exchanges();
  for (const ExchangeSide& side : exchanges.sides_of(head)) {
    if (side.exchange == kNone) continue;
    const Exchange& exchange = exchanges.all()[side.exchange];
    if (exchange.agreed && !exchange.missing.empty()) continue;
    budget.spend(exchange.sides.size() / 8);
    for (const std::uint32_t index : exchange.sides) {
      const ExchangeSide& other = exchanges.sides()[index];
      if (machine.started(other.task) || (exchange.agreed && !machine.needs(side, other))) continue;
      waits.push_back({tasks[other.task].lane, &side, &other});
    }
  }
  return waits;
}

using WaitCycle = std::vector<LaneWait>;

// Cycles that share no lane, and at least one if there is any.
std::vector<WaitCycle> wait_cycles(const Machine& machine, Budget& budget) {
  enum class Colour : std::uint8_t { No, OnPath, Done };
  struct DfsFrame {
    LaneId lane = 0;
    std::vector<LaneWait> waits;  // the last is being followed
  };
  std::vector<Colour> seen(machine.queues().lanes().size(), Colour::No);
  std::vector<WaitCycle> cycles;
  std::vector<DfsFrame> path;
  const auto enter = [&](LaneId lane) {
    seen[lane] = Colour::OnPath;
    path.push_back({lane, waits_of_lane(machine, lane, budget)});
    budget.spend(1);
  };
  for (LaneId root = 0; root < seen.size(); ++root) {
    if (seen[root] == Colour::No) enter(root);
    while (!path.empty()) {
      std::vector<LaneWait>& waits = path.back().waits;
      if (waits.empty()) {
        seen[path.back().lane] = Colour::Done;
        path.pop_back();
        continue;
      }
      const LaneId next = waits.back().on;
      if (seen[next] == Colour::Done) waits.pop_back();
      if (seen[next] == Colour::No) {
        enter(next);
      } else if (seen[next] == Colour::OnPath) {
        WaitCycle& cycle = cycles.emplace_back();
        for (; seen[next] == Colour::OnPath; path.pop_back()) {
          if (path.back().waits.back().blocked != nullptr)
            cycle.push_back(path.back().waits.back());
          seen[path.back().lane] = Colour::Done;
        }
        std::reverse(cycle.begin(), cycle.end());
      }
    }
  }
  return cycles;
}

class StallFinder {
 public:
  StallFinder(const std::shared_ptr<const Schedule>& run, const MachineLayout& layout,
              Budget& budget)
      : run_(run), layout_(layout), budget_(budget), buffered_(layout) {
    buffered_.run_to_end();
    find_divergences();
    for (const WaitCycle& cycle : wait_cycles(buffered_, budget)) add_cycle(buffered_, cycle, true);
    find_cycles_that_buffering_hides();
  }

  std::vector<Finding> take() { return fold_repeats(*run_, std::move(findings_)); }

 private:
  // The messages of several pairs can differ on one communicator, and only the first is a finding.
  void find_divergences() {
    std::vector<Finding> found;
    for (const Exchange& exchange : layout_.exchanges.all()) {
      if (auto finding = judge(exchange)) found.push_back(std::move(*finding));
    }
    std::stable_sort(found.begin(), found.end(), [](const Finding& a, const Finding& b) {
      return std::pair(a.rank, a.ops[0].transfer) < std::pair(b.rank, b.ops[0].transfer);
    });
    std::set<CommunicatorId> mismatched;
    for (Finding& finding : found) {
      if (finding.kind == FindingKind::Deadlock ||
          mismatched.insert(finding.hang->communicator).second) {
        add(std::move(finding), buffered_);
      }
    }
  }

  std::optional<Finding> judge(const Exchange& exchange) const {
    if (!exchange.fails()) return std::nullopt;
    std::vector<const ExchangeSide*> started;
    Finding finding{.kind = FindingKind::Deadlock, .run = run_, .rank_count = 0};
    for (const std::uint32_t index : exchange.sides) {
      const ExchangeSide& side = layout_.exchanges.sides()[index];
      if (!buffered_.started(side.task)) continue;
      started.push_back(&side);
      finding.rank_count += layout_.queues.symmetry().ranks_like(side.rank).size();
    }
    std::stable_sort(
        started.begin(), started.end(),
        [](const ExchangeSide* a, const ExchangeSide* b) { return a->rank < b->rank; });
    if (const auto pair = layout_.exchanges.first_difference(started)) {
      finding.kind = FindingKind::CollectiveMismatch;
      finding.ops = {operation_of(buffered_, *pair->first), operation_of(buffered_, *pair->second)};
    } else if (!started.empty() && !exchange.missing.empty()) {
      finding.ops = {operation_of(buffered_, *started[0])};
    } else {
      return std::nullopt;
    }
    finding.rank = started[0]->rank;
    finding.hang = {true, exchange.communicator, exchange.index, issued_in(buffered_, exchange)};
    return finding;
  }

  // Where the run stops, it goes on as buffering would let it, since a later cycle is a fault too.
  void find_cycles_that_buffering_hides() {
    Machine strict(layout_, {.rendezvous = true});
    for (bool moved = true; moved;) {
      budget_.spend(strict.run_to_end());
      std::vector<TaskId> buffered;
      const auto offer = [&](TaskId task) {
        if (strict.performed(task) && buffered_.ended(task)) buffered.push_back(task);
      };
      for (const WaitCycle& cycle : wait_cycles(strict, budget_)) {
        const auto known = [&](const LaneWait& w) {
          return on_certain_cycle_.contains(w.blocked->task);
        };
        if (std::none_of(cycle.begin(), cycle.end(), known)) add_cycle(strict, cycle, false);
        for (const LaneWait& wait : cycle) offer(wait.blocked->task);
      }
      if (buffered.empty()) {
        for (LaneId lane = 0; lane < layout_.queues.lanes().size(); ++lane) {
          if (!strict.drained(lane)) offer(strict.head(lane));
        }
      }
      for (const TaskId task : buffered) strict.let_through(task);
      moved = !buffered.empty();
    }
  }

  void add_cycle(const Machine& machine, WaitCycle cycle, bool certain) {
    const auto by_task = [](const LaneWait& a, const LaneWait& b) {
      return a.blocked->task < b.blocked->task;
    };
    std::rotate(cycle.begin(), std::min_element(cycle.begin(), cycle.end(), by_task), cycle.end());
    Finding finding{.kind = FindingKind::Deadlock, .run = run_, .hang = Hang{certain}};
    std::set<RankId> ranks;
    for (const LaneWait& wait : cycle) {
      finding.ops.push_back(operation_of(machine, *wait.blocked));
      finding.hang->cycle.push_back({finding.ops.back(), operation_of(machine, *wait.awaited)});
      ranks.insert(wait.blocked->rank);
      if (certain) on_certain_cycle_.insert(wait.blocked->task);
    }
    finding.rank = *ranks.begin();
    finding.rank_count = static_cast<std::uint32_t>(ranks.size());
    add(std::move(finding), machine);
  }

  // A repeat on a rank that is higher is only counted, so it needs no list of all hosts.
  void add(Finding finding, const Machine& machine) {
    const auto [lowest, is_new] = lowest_rank_.try_emplace(key_of(*run_, finding), finding.rank);
    if (is_new || finding.rank <= lowest->second) {
      lowest->second = finding.rank;
      finding.hang->hosts = stuck_hosts(machine);
    }
    findings_.push_back(std::move(finding));
  }

  const std::shared_ptr<const Schedule>& run_;
  const MachineLayout& layout_;
  Budget& budget_;
  Machine buffered_;
  std::vector<Finding> findings_;
  std::map<FindingKey, RankId> lowest_rank_;
  std::set<TaskId> on_certain_cycle_;
};

}  // namespace

std::vector<Finding> stalls(const std::shared_ptr<const Schedule>& run, const MachineLayout& layout,
                            Budget& budget) {
  return StallFinder(run, layout, budget).take();
}

bool blocks_in_query(const Machine& finished) {
  for (LaneId lane = 0; lane < finished.queues().lanes().size(); ++lane) {
    if (waits_in_query(finished, lane)) return true;
  }
  return false;
}

}  // namespace streamproof::explorer
