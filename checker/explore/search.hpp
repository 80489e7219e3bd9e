// Three ways through the orders of a schedule's work. Each keeps only the run that it is in, so its
// memory does not grow with the number of visits. `visit` is called with the walk at a run's end.
#pragma once

#include <functional>

#include "checker/machine/hazards.hpp"
#include "checker/machine/walk.hpp"
#include "support/random.hpp"

namespace streamproof::explorer {

// One run of each class. `probed` may be that of the symmetry classes' representatives, whose
// queues are `representatives`.
void visit_classes(Walk& walk, const HazardFinder& probed, const Queues& representatives,
                   const std::function<void()>& visit);

// Every run, with every step shown to `hazards`. Exactly one run of each class is `first_of_class`.
void visit_interleavings(Walk& walk, HazardFinder& hazards,
                         const std::function<void(bool first_of_class)>& visit);

// Takes the walk through one random run.
void sample_run(Walk& walk, Random& random);

}  // namespace streamproof::explorer
