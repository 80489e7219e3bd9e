// Puts the paths of the ranks together into runs.
#pragma once

#include <functional>

#include "checker/check/choices/paths.hpp"

namespace streamproof {

struct ProductOptions {
  // Paths with one signature are each run with some partner, not with every one.
  bool group = true;
  // Of ranks that nothing tells apart, only which paths occur is varied, not who takes them.
  bool symmetric = true;
};

struct ProductResult {
  bool complete = true;  // false if the budget ran out
  bool grouped = false;  // whether that option left any run out
};

// `representative` is set for a run that stands for others in which like ranks swap their paths.
using RunVisitor = std::function<void(
    const std::vector<std::shared_ptr<const Program>>& program_of_rank, bool representative)>;

// Runs come in the order of how many ranks stray from their first path, the fewest first.
ProductResult enumerate_product(const spec::Instance& instance, const Paths& paths,
                                const ProductOptions& options, Budget& budget,
                                const RunVisitor& visit);

}  // namespace streamproof
