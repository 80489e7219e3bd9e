// A finding with all that is needed to see it happen, away from the spec that it came from.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/finding.hpp"
#include "model/language/spec.hpp"

namespace streamproof {

// Two pieces of work of one rank. The fault shows when `later` runs before `earlier`.
struct Inversion {
  RankId rank = 0;
  CallId earlier = 0;  // in issue order
  CallId later = 0;

  bool operator==(const Inversion&) const = default;
};

// One step of a run. Waits, records and the host's other calls take none: they pass once they can.
struct Step {
  enum class Part : std::uint8_t {
    Whole,  // work other than communication
    Start,
    End,
  };

  RankId rank =
      0;  // the representative of a symmetry class, whose other members take the step with it
  CallId call = 0;
  Part part = Part::Whole;

  bool operator==(const Step&) const = default;
};

struct Counterexample {
  std::string input;        // as the user named it; it need not exist any more
  spec::Settings settings;  // what `--set` or a sweep gave it
  Finding finding;          // an error; `finding.run` is the schedule, with its choices
  // Set for a race, and for a use-after-free that has two operations. Work after a free, a hang, an
  // assertion and a wrong sum show in every order.
  std::optional<Inversion> invert;
  std::vector<Step> witness;  // from the start of the run to the fault
};

// The pair that has to change places for the finding to show, if there is one.
inline std::optional<Inversion> inversion_of(const Finding& finding) {
  if (!is_memory_fault(finding.kind) || finding.ops.size() != 2) return std::nullopt;
  const Operation& earlier = finding.ops[0];
  const Operation& later = finding.ops[1];
  if (earlier.call == later.call) return std::nullopt;
  return Inversion{earlier.rank, earlier.call, later.call};
}

}  // namespace streamproof
