#include "checker/machine/walk.hpp"

namespace streamproof::explorer {

Stamps reference_run(const MachineLayout& layout, const Schedule& schedule, const Limits& limits) {
  Machine finished(layout);
  finished.run_to_end();
  Stamps stamps(schedule, limits);
  stamps.touch_in_issue_order([&](RankId rank, CallId call) {
    return finished.performed(layout.queues.task_of(rank, call));
  });
  return stamps;
}

void Walk::perform(TaskId task) {
  const Task& work = machine_.queues().tasks()[task];
  stamps_.touch(work.rank, work.call);
  if (!corrupt() && !stamps_.found_alike(work.rank, work.call, reference_)) {
    first_wrong_ = path_.size();
  }
  path_.emplace_back(task, machine_.mark());
  machine_.perform(task);
  budget_.spend(1);
}

void Walk::back_to(std::size_t length) {
  if (length >= path_.size()) return;
  machine_.undo(path_[length].second);
  for (; path_.size() > length; path_.pop_back()) {
    const Task& work = machine_.queues().tasks()[path_.back().first];
    stamps_.untouch(work.rank, work.call);
  }
  if (first_wrong_ >= length) first_wrong_ = SIZE_MAX;
}

}  // namespace streamproof::explorer
