// Goes through the interleavings of a schedule on the step-by-step machine, and says what they do.
#pragma once

#include "checker/check/check.hpp"
#include "checker/explore/limits.hpp"
#include "checker/machine/outcome.hpp"

namespace streamproof {

struct ExploreOptions {
  bool reduce = true;                 // false visits every interleaving, not one of each class
  std::optional<std::uint64_t> seed;  // visits random runs in place of either
  explorer::SearchLimits budget;
  CheckOptions choices;
};

struct ExploreResult {
  Verdict verdict = Verdict::Safe;
  std::vector<Finding> findings;  // errors only, and those of one cause together
  std::vector<Caveat> caveats;
  explorer::StopReason ending = explorer::StopReason::Finished;

  // In decimal. Unset with choices, with a hang, or if the search did not finish; `interleavings`
  // also where there are too many to count.
  std::optional<std::string> interleavings;
  std::optional<std::string> classes;

  // A visit is a class, an interleaving without reduction, or a random run with a seed.
  enum class Unit : std::uint8_t { Class, Interleaving, Sample };
  Unit unit = Unit::Class;
  std::uint64_t visited = 0;
  std::uint64_t corrupt = 0;  // of the classes that were met, or of the random runs
  std::uint64_t classes_met = 0;
  std::vector<explorer::Outcome> outcomes;

  std::uint64_t runs = 0;  // through the choices
  bool has_choices = false;
};

ExploreResult explore(const spec::Instance& instance, const ExploreOptions& options = {});
ExploreResult explore(const std::shared_ptr<const Schedule>& schedule, const Limits& limits = {},
                      const ExploreOptions& options = {});

}  // namespace streamproof
