#include "checker/explore/search.hpp"

#include <algorithm>

namespace streamproof::explorer {
namespace {

// Open tasks whose turn has been explored. Each must wait until conflicting work has gone first,
// or the run would fall into a class that has been visited.
class SleepSet {
 public:
  bool holds(TaskId task) const {
    return std::find(tasks_.begin(), tasks_.end(), task) != tasks_.end();
  }
  bool empty() const { return tasks_.empty(); }
  void add(TaskId task) { tasks_.push_back(task); }

  void wake(const Queues& queues, TaskId performed) {
    std::erase_if(tasks_, [&](TaskId task) {
      return queues.tasks()[task].rank == queues.tasks()[performed].rank &&
             conflict(queues.accesses(task), queues.accesses(performed)).has_value();
    });
  }

 private:
  std::vector<TaskId> tasks_;
};

// Dynamic partial-order reduction. The classes below a state split in two on any open task: those
// in which it precedes all its remaining rivals, and those in which some rival goes first. For the
// first it is performed now; for the second it is put to sleep. So no class is visited twice.
//
// A step never closes another task and never puts one to sleep. So if one way of going on leaves a
// sleeper unwoken, all ways do, and a branch without a class costs one descent and not a subtree.
class ClassSearch {
 public:
  ClassSearch(Walk& walk, const HazardFinder& probed, const Queues& representatives)
      : walk_(walk), queues_(walk.machine().queues()), probed_(probed) {
    for (const StreamQueue& lane : queues_.lanes()) {
      const TaskId own = queues_.lanes()[queues_.first_lane(lane.rank)].begin;
      past_representative_.push_back(
          own - representatives.lanes()[representatives.first_lane(lane.rank)].begin);
    }
  }

  void run(const std::function<void()>& visit) {
    while (true) {
      const std::size_t before = depth_;
      descend();
      if (asleep_.empty()) {
        visit();
      } else {
        depth_ = before;
      }
      if (depth_ == 0) return;
      const Branch& branch = branches_[--depth_];
      walk_.back_to(branch.length);
      asleep_ = branch.asleep;
      asleep_.add(branch.task);
    }
  }

 private:
  struct Branch {
    std::size_t length = 0;
    TaskId task = 0;
    SleepSet asleep;
  };

  void descend() {
    for (TaskId task = next_branch(); task != kNone; task = next_branch()) {
      if (depth_ == branches_.size()) branches_.emplace_back();
      Branch& branch = branches_[depth_++];
      branch.length = walk_.length();
      branch.task = task;
      branch.asleep = asleep_;
      walk_.perform(task);
      asleep_.wake(queues_, task);
    }
  }

  // Performs all that has no rival to come, since its place in the run decides nothing. Of the
  // rest, gives the task that was issued first, so that the search begins near the reference run.
  TaskId next_branch() {
    const std::vector<Task>& tasks = queues_.tasks();
    while (true) {
      const std::size_t before = walk_.length();
      TaskId first = kNone;
      walk_.for_each_open([&](TaskId task) {
        if (asleep_.holds(task)) return;
        if (!has_rival_to_come(task)) return walk_.perform(task);
        if (first == kNone || tasks[task].call < tasks[first].call) first = task;
      });
      if (walk_.length() == before) return first;
    }
  }

  bool has_rival_to_come(TaskId task) const {
    const TaskId shift = past_representative_[queues_.tasks()[task].lane];
    const std::vector<TaskId>& racers = probed_.racers(task - shift);
    return std::any_of(racers.begin(), racers.end(),
                       [&](TaskId racer) { return !walk_.machine().performed(racer + shift); });
  }

  Walk& walk_;
  const Queues& queues_;
  const HazardFinder& probed_;
  std::vector<TaskId>
      past_representative_;  // for each lane: its tasks' numbers less those of the representative
  SleepSet asleep_;
  std::vector<Branch> branches_;  // those past `depth_` are kept for their storage
  std::size_t depth_ = 0;
};

}  // namespace

void visit_classes(Walk& walk, const HazardFinder& probed, const Queues& representatives,
                   const std::function<void()>& visit) {
  ClassSearch(walk, probed, representatives).run(visit);
}

// The sleep sets cut nothing off here. They only tell which run is the first of its class.
void visit_interleavings(Walk& walk, HazardFinder& hazards,
                         const std::function<void(bool)>& visit) {
  struct SearchFrame {
    TaskId tried = kNone;  // the highest open task that has had its turn
    SleepSet asleep;
    bool first_of_class = true;
  };
  std::vector<SearchFrame> states(1);
  while (true) {
    SearchFrame& state = states[walk.length()];
    TaskId task = kNone;
    walk.for_each_open([&](TaskId open) {
      if (state.tried == kNone || open > state.tried) task = std::min(task, open);
    });
    if (task == kNone) {
      if (state.tried == kNone) visit(state.first_of_class);
      if (walk.length() == 0) return;
      walk.back_to(walk.length() - 1);
      continue;
    }
    SearchFrame next{kNone, state.asleep, state.first_of_class && !state.asleep.holds(task)};
    next.asleep.wake(walk.machine().queues(), task);
    if (!next.first_of_class) next.asleep = {};
    state.tried = task;
    if (next.first_of_class) state.asleep.add(task);
    hazards.observe(walk.machine(), task);
    walk.perform(task);
    states.resize(walk.length());
    states.push_back(std::move(next));
  }
}

// Each lane gets a speed of its own for the run. With equal odds at every step no stream would ever
// fall far behind, and that is where races are.
void sample_run(Walk& walk, Random& random) {
  constexpr std::uint64_t kSpeeds = 6;
  const Queues& queues = walk.machine().queues();
  std::vector<std::uint64_t> speed(queues.lanes().size());
  for (std::uint64_t& lane : speed) lane = std::uint64_t{1} << random.below(kSpeeds);
  walk.back_to(0);
  while (true) {
    TaskId chosen = kNone;
    std::uint64_t total = 0;
    walk.for_each_open([&](TaskId task) {
      const std::uint64_t weight = speed[queues.tasks()[task].lane];
      total += weight;
      if (random.below(total) < weight) chosen = task;
    });
    if (chosen == kNone) return;
    walk.perform(chosen);
  }
}

}  // namespace streamproof::explorer
