// The caching allocator's rule for reuse, as the machine applies it.
#pragma once

#include <optional>
#include <vector>

#include "checker/machine/machine.hpp"

namespace streamproof::explorer {

// An access of earlier work to a freed block, and a later one to a block that may lie over it.
struct Reuse {
  const Access* freed = nullptr;
  const Access* later = nullptr;
};

class Allocator {
 public:
  struct BlockLifetime {
    StreamId owner = kNoStream;
    CallId free = kNone;
    CallId release = kNone;
    // What the streams of `record_stream` had been given at the release. It is held until then.
    std::vector<TaskId> tails;
    std::vector<StreamId> marks;  // in their place, where there are threads
  };

  explicit Allocator(const Queues& queues);

  const BlockLifetime& block(RankId rank, BufferId buffer) const {
    return blocks_[queues_->symmetry().class_of(rank)][buffer];
  }

  // The task's first access to a block that was freed before it was issued, if any.
  const Access* use_of_freed(TaskId task) const;

  // Whether, in the machine's present state, `later` may have been given memory of `earlier`.
  std::optional<Reuse> reuse(const Machine& machine, TaskId earlier, TaskId later) const;

 private:
  bool is_kept_apart(TaskId earlier, const BlockLifetime& freed, TaskId later,
                     CallId allocation) const;

  const Queues* queues_;
  std::vector<std::vector<BlockLifetime>> blocks_;  // for each symmetry class and buffer
};

}  // namespace streamproof::explorer
