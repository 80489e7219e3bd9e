#include "checker/machine/hazards.hpp"

#include <algorithm>

namespace streamproof::explorer {

std::optional<Race> conflict(std::span<const Access> earlier, std::span<const Access> later) {
  std::optional<Race> first;
  for (const Access& a : earlier) {
    for (const Access& b : later) {
      if (!a.overlaps(b) || (!a.writes() && !b.writes())) continue;
      const FindingKind kind = a.reads() && b.writes()   ? FindingKind::WriteAfterRead
                               : a.writes() && b.reads() ? FindingKind::ReadAfterWrite
                                                         : FindingKind::WriteAfterWrite;
      if (first && first->kind <= kind) continue;
      first = {kind, {a.buffer, std::max(a.begin, b.begin), std::min(a.end, b.end)}};
    }
  }
  return first;
}

HazardFinder::HazardFinder(const MachineLayout& layout, Budget& budget)
    : layout_(layout),
      budget_(budget),
      allocator_(layout.queues),
      racers_(layout.queues.tasks().size()) {}

// The work of its rank that was issued after `open`, and has been performed.
template <class Visit>
void HazardFinder::for_each_overtaker(const Machine& machine, TaskId open, Visit visit) const {
  const Queues& queues = layout_.queues;
  const Task& task = queues.tasks()[open];
  for (LaneId lane = queues.first_lane(task.rank); lane < queues.end_lane(task.rank); ++lane) {
    const TaskId head = machine.head(lane);
    const TaskId end = !machine.drained(lane) && machine.performed(head) ? head + 1 : head;
    TaskId other = end;
    while (other > queues.lanes()[lane].begin && queues.tasks()[other - 1].call > task.call) {
      if (queues.tasks()[--other].kind != Task::Kind::Marker) visit(other);
    }
    budget_.spend(1 + (end - other) / 4);
  }
}

void HazardFinder::observe(const Machine& machine, TaskId open) {
  const Queues& queues = layout_.queues;
  if (queues.accesses(open).empty()) return;
  if (const Access* freed = allocator_.use_of_freed(open)) {
    note(FindingKind::UseAfterFree, open, open, {freed->buffer, freed->begin, freed->end}, kNone);
  }
  for_each_overtaker(machine, open, [&](TaskId later) {
    if (const auto race = conflict(queues.accesses(open), queues.accesses(later))) {
      note(race->kind, open, later, race->range, kNone);
      note_racer(open, later);
      note_racer(later, open);
    }
    if (const auto reuse = allocator_.reuse(machine, open, later)) {
      const Access& freed = *reuse->freed;
      note(FindingKind::UseAfterFree, open, later, {freed.buffer, freed.begin, freed.end},
           reuse->later->buffer);
    }
  });
}

// One run serves all the tasks of a lane: holding back the next only lets more of the others go.
void HazardFinder::probe() {
  Machine machine(layout_);
  const std::vector<Task>& tasks = layout_.queues.tasks();
  const std::vector<StreamQueue>& lanes = layout_.queues.lanes();
  for (LaneId lane = 0; lane < lanes.size(); ++lane) {
    const auto touches_memory = [&](TaskId t) { return !layout_.queues.accesses(t).empty(); };
    TaskId end = lanes[lane].end;
    while (end > lanes[lane].begin && !touches_memory(end - 1)) --end;
    machine.undo(0);
    while (machine.head(lane) < end) {
      budget_.spend(1 + machine.run_while([&](TaskId task) { return tasks[task].lane != lane; }));
      if (machine.drained(lane) || !machine.open(machine.head(lane))) break;
      observe(machine, machine.head(lane));
      machine.perform(machine.head(lane));
    }
  }
}

// Whether conflicting work that was issued before `open`, and that can run at all, is yet to come.
bool HazardFinder::would_overtake(const Machine& machine, const Machine& finished,
                                  TaskId open) const {
  const Queues& queues = layout_.queues;
  const Task& task = queues.tasks()[open];
  for (LaneId lane = queues.first_lane(task.rank); lane < queues.end_lane(task.rank); ++lane) {
    for (TaskId other = machine.head(lane); other < queues.lanes()[lane].end; ++other) {
      if (queues.tasks()[other].call >= task.call || !finished.performed(other)) break;
      budget_.spend(1);
      if (!machine.performed(other) && conflict(queues.accesses(other), queues.accesses(open))) {
        return true;
      }
    }
  }
  return false;
}

bool HazardFinder::frees_early_in_issue_order() const {
  if (outlived_.empty()) return false;
  Machine finished(layout_);
  finished.run_to_end();
  Machine machine(layout_);
  return std::any_of(outlived_.begin(), outlived_.end(), [&](TaskId held) {
    machine.undo(0);
    budget_.spend(machine.run_while(
        [&](TaskId task) { return task != held && !would_overtake(machine, finished, task); }));
    if (!machine.open(held)) return false;
    bool reused = allocator_.use_of_freed(held) != nullptr;
    for_each_overtaker(machine, held, [&](TaskId later) {
      reused = reused || allocator_.reuse(machine, held, later).has_value();
    });
    return reused;
  });
}

// The pair that is shown is the first later call, with the nearest earlier one.
void HazardFinder::note(FindingKind kind, TaskId earlier, TaskId later, MemoryRange range,
                        BufferId reused_by) {
  const Task& a = layout_.queues.tasks()[earlier];
  const Task& b = layout_.queues.tasks()[later];
  const std::vector<Call>& calls = layout_.queues.schedule().program_of(a.rank).calls;
  RankHazard& seen = hazards_[{kind, calls[a.call].statement, calls[b.call].statement, a.rank}];
  seen.all_later.insert(b.call);
  budget_.spend(2);
  if (kind == FindingKind::UseAfterFree) outlived_.insert(earlier);
  if (b.call < seen.later || (b.call == seen.later && a.call > seen.earlier)) {
    seen.earlier = a.call;
    seen.later = b.call;
    seen.range = range;
    seen.reused_by = reused_by;
  }
}

void HazardFinder::note_racer(TaskId task, TaskId racer) {
  const std::vector<Task>& tasks = layout_.queues.tasks();
  for (TaskId& known : racers_[task]) {
    if (tasks[known].lane != tasks[racer].lane) continue;
    known = std::max(known, racer);
    return;
  }
  racers_[task].push_back(racer);
}

std::vector<Finding> HazardFinder::findings(const std::shared_ptr<const Schedule>& run) const {
  const SymmetryClasses& symmetry = layout_.queues.symmetry();
  std::vector<Finding> findings;
  const Key* last = nullptr;
  for (const auto& [key, seen] : hazards_) {
    const auto& [kind, earlier, later, rank] = key;
    const auto ranks = static_cast<std::uint32_t>(symmetry.ranks_like(rank).size());
    if (last != nullptr && *last == Key{kind, earlier, later, std::get<3>(*last)}) {
      findings.back().rank_count += ranks;
      continue;
    }
    last = &key;
    Finding& finding = findings.emplace_back(Finding{
        kind, run, {{rank, seen.earlier}, {rank, seen.later}}, rank, ranks, seen.all_later.size()});
    finding.range = seen.range;
    finding.reused_by = seen.reused_by;
    if (kind == FindingKind::UseAfterFree) {
      const auto& block = allocator_.block(rank, seen.range.buffer);
      finding.free = seen.earlier == seen.later ? block.free : block.release;
    }
  }
  return findings;
}

}  // namespace streamproof::explorer
