// A run in progress on the machine, with its memory, which a search extends and takes back.
#pragma once

#include "checker/budget.hpp"
#include "checker/machine/machine.hpp"
#include "checker/machine/stamps.hpp"

namespace streamproof::explorer {

// The stamps of the reference run. Work that can never start is left out.
Stamps reference_run(const MachineLayout& layout, const Schedule& schedule, const Limits& limits);

class Walk {
 public:
  // The layout is that of every rank. `schedule` is its own, or differs only in accesses.
  Walk(const MachineLayout& layout, const Schedule& schedule, const Limits& limits, Budget& budget)
      : machine_(layout),
        stamps_(schedule, limits),
        reference_(reference_run(layout, schedule, limits)),
        budget_(budget) {}

  const Machine& machine() const { return machine_; }
  const Stamps& stamps() const { return stamps_; }
  const Stamps& reference() const { return reference_; }

  std::size_t length() const { return path_.size(); }
  bool corrupt() const { return first_wrong_ != SIZE_MAX; }

  void perform(TaskId task);
  void back_to(std::size_t length);

  template <class Visit>
  void for_each_open(Visit visit) {
    std::uint64_t seen = 0;
    machine_.for_each_open([&](TaskId task) {
      ++seen;
      visit(task);
    });
    budget_.spend(seen / 4);
  }

 private:
  Machine machine_;
  Stamps stamps_;
  Stamps reference_;
  Budget& budget_;
  std::vector<std::pair<TaskId, Machine::Checkpoint>> path_;
  std::size_t first_wrong_ = SIZE_MAX;  // the first step that found another stamp
};

}  // namespace streamproof::explorer
