// Steers the machine to a goal by only the steps that the goal needs, and writes them down.
#pragma once

#include "checker/machine/machine.hpp"
#include "model/counterexample.hpp"

namespace streamproof::explorer {

// The task must have started, or ended. Work other than communication does both in one step.
struct TaskGoal {
  TaskId task = kNone;
  bool ended = false;
};

class Driver {
 public:
  explicit Driver(const MachineLayout& layout) : machine_(layout, {.eager = false}) {}

  const Machine& machine() const { return machine_; }
  const std::vector<Step>& steps() const { return steps_; }

  // Both give false, and take no step, if it cannot be done. `held` may start but must not end.
  bool reach(TaskGoal goal, TaskId held = kNone);
  bool take(const Step& step);

 private:
  bool reached(TaskGoal goal) const;
  Step next_step(TaskId open) const;
  void apply(TaskId open);

  Machine machine_;
  std::vector<Step> steps_;
};

}  // namespace streamproof::explorer
