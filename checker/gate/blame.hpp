// Names the waits of a changed schedule that cost it its overlap or its speed.
#pragma once

#include <functional>
#include <vector>

#include "model/schedule/schedule.hpp"

namespace streamproof {

struct Blame {
  std::vector<CallRef> waits;  // the first call of each statement
  Schedule without;            // the schedule in which they hold nothing up
};

// Whether waits that were there before may be blamed, once those that are new are cleared.
enum class BlameScope : std::uint8_t { NewWaits, AllWaits };

// A set of wait statements without which `after` is `fixed`, and of which none can be spared.
// Empty where no wait is the cause, or where the schedule is too long to try them.
Blame blame(const Schedule& before, const Schedule& after, BlameScope scope,
            const std::function<bool(const Schedule&)>& fixed);

}  // namespace streamproof
