// What a corrupt run does to the data, beside the reference run.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "checker/machine/terms.hpp"
#include "model/finding.hpp"

namespace streamproof::explorer {

struct Damage {
  enum class Kind : std::uint8_t {
    Holds,   // memory holds other terms at the end of the run
    Finds,   // `work` finds other terms there, or the same terms from another write
    Poison,  // `work` uses a block after its free
  };

  Kind kind = Kind::Holds;
  std::vector<RankId> ranks;  // ascending; `range` and `work` are those of the first
  MemoryRange range;
  CallId work = kNone;
  TermsContrast contents;
};

// The allocator's placement that was chosen to show a use-after-free.
struct Overlay {
  RankId rank = 0;
  BufferId freed = 0;
  BufferId later = 0;
};

inline constexpr std::size_t kMostOutcomes = 20;

struct Outcome {
  std::shared_ptr<const Schedule> run;
  std::optional<Overlay> overlay;
  std::vector<Damage> damage;  // the first few
  std::uint64_t more = 0;
};

}  // namespace streamproof::explorer
