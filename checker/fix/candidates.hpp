// The changes that might fix one hazard. Nothing here is known to work until it has been checked.
#pragma once

#include <optional>
#include <vector>

#include "checker/fix/hazard.hpp"

namespace streamproof::fix {

// The likeliest of each kind of fix come first, so that a search which stops early has seen them
// all. With `only_at`, they are those that add nothing anywhere else.
std::vector<Change> propose(const Hazard& hazard, const Editor& editor,
                            const std::vector<Change>& made, const std::optional<Place>& only_at);

// Equal for changes that add the same lines at the same places.
std::string identity(const Change& change, const Editor& editor);

}  // namespace streamproof::fix
