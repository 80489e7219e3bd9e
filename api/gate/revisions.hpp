// Pairs the inputs of two revisions, for `gate`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/internal.hpp"

namespace streamproof::api {

// A spec here is whole: its sweep is not expanded, and nothing is set.
struct InputPair {
  std::optional<Input> before;  // none for a new input
  Input after;
};

struct PairedInputs {
  std::vector<InputPair> pairs;
  std::vector<std::string> deleted;
};

// Two files, or two folders whose specs pair by name.
PairedInputs pair_paths(const std::string& before, const std::string& after,
                        const Options& options);

// Each path with what it was at the commit `ref`.
PairedInputs pair_with_commit(const std::string& ref, const std::vector<std::string>& paths,
                              const Options& options);

}  // namespace streamproof::api
