#include "checker/machine/driver.hpp"

namespace streamproof::explorer {

namespace {

// What the head of a lane is waiting for, if it cannot take a step. The task is kNone where it
// waits for an exchange that fails.
std::optional<TaskGoal> obstacle(const Machine& machine, LaneId lane) {
  const TaskId head = machine.head(lane);
  if (!machine.started(head)) {
    for (const TaskId other : machine.queues().waits(head)) {
      if (!machine.ended(other)) return TaskGoal{other, true};
    }
    return std::nullopt;
  }
  if (machine.may_end(head)) return std::nullopt;
  const Exchanges& exchanges = machine.exchanges();
  for (const ExchangeSide& side : exchanges.sides_of(head)) {
    if (side.exchange == kNone || exchanges.all()[side.exchange].fails()) break;
    for (const std::uint32_t index : exchanges.all()[side.exchange].sides) {
      const ExchangeSide& other = exchanges.sides()[index];
      if (machine.needs(side, other) && !machine.started(other.task))
        return TaskGoal{other.task, false};
    }
  }
  return TaskGoal{};
}

}  // namespace

bool Driver::reached(TaskGoal goal) const {
  return goal.ended ? machine_.ended(goal.task) : machine_.started(goal.task);
}

// Each goal on the stack waits for the next, so more goals than lanes are a cycle.
bool Driver::reach(TaskGoal goal, TaskId held) {
  const Queues& queues = machine_.queues();
  const Machine::Checkpoint mark = machine_.mark();
  const std::size_t taken = steps_.size();
  std::vector<TaskGoal> goals{goal};
  while (!goals.empty() && goals.back().task != kNone &&
         goals.size() <= queues.lanes().size() + 1) {
    if (reached(goals.back())) {
      goals.pop_back();
      continue;
    }
    const LaneId lane = queues.tasks()[goals.back().task].lane;
    const TaskId head = machine_.head(lane);
    if (const std::optional<TaskGoal> first = obstacle(machine_, lane)) {
      goals.push_back(*first);
    } else if (head == held && next_step(head).part != Step::Part::Start) {
      break;
    } else {
      apply(head);
    }
  }
  if (goals.empty()) return true;
  machine_.undo(mark);
  steps_.resize(taken);
  return false;
}

bool Driver::take(const Step& step) {
  if (!machine_.queues().symmetry().is_representative(step.rank)) return false;
  const TaskId task = machine_.queues().task_of(step.rank, step.call);
  if (!machine_.open(task) || next_step(task) != step) return false;
  if (step.part == Step::Part::End && !machine_.may_end(task)) return false;
  apply(task);
  return true;
}

Step Driver::next_step(TaskId open) const {
  const Task& task = machine_.queues().tasks()[open];
  if (task.kind != Task::Kind::Communication) return {task.rank, task.call, Step::Part::Whole};
  return {task.rank, task.call, machine_.started(open) ? Step::Part::End : Step::Part::Start};
}

void Driver::apply(TaskId open) {
  if (steps_.emplace_back(next_step(open)).part == Step::Part::Start) {
    machine_.start(open);
  } else {
    machine_.perform(open);
  }
}

}  // namespace streamproof::explorer
