// The candidates for a recording that says which names are in reach. Each is Python that can be
// pasted at its place.
#pragma once

#include <vector>

#include "checker/fix/hazard.hpp"

namespace streamproof::fix {

std::vector<Change> propose_in_python(const Hazard& hazard, const Editor& editor,
                                      const std::vector<Change>& made);

}  // namespace streamproof::fix
