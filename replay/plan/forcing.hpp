// What a replay sets out to show, taken from a finding or carried over to another schedule.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "model/finding.hpp"
#include "model/language/resolve.hpp"

namespace streamproof::replay {

// A later block that is laid over a freed one, with its first byte at `offset` in that.
struct BlockOverlay {
  BufferId freed = 0;
  BufferId later = 0;
  std::int64_t offset = 0;
};

struct Forcing {
  enum class Aim : std::uint8_t {
    Nothing,    // there is no finding: any wrong data or hang counts
    Invert,     // hold `earlier` until `later` has ended
    AfterFree,  // `earlier`, if it is known, works on a freed block
    Hang,
    Unforceable,  // the fault does not depend on an order
    Missing,      // the schedule has no operation `missing`
  };

  Aim aim = Aim::Nothing;
  std::shared_ptr<const Schedule> run;
  RankId rank = 0;
  CallId earlier = kNone;
  CallId later = kNone;
  std::optional<BlockOverlay> placement;
  bool carried = false;  // it comes from a finding in another schedule
  std::string missing;
};

Forcing forcing_of(const Finding& finding);

// The same forcing in `other`, whose operations are found by name and occurrence.
Forcing carry_over(const Finding& finding, std::shared_ptr<const Schedule> other);

// Answers with the choices of `run` in order, and with the first outcome once they run out.
spec::Chooser reuse_choices(std::shared_ptr<const Schedule> run);

}  // namespace streamproof::replay
