// The search through a spec's choices.
#pragma once

#include <functional>

#include "checker/check/check.hpp"
#include "checker/check/run_check.hpp"

namespace streamproof {

using RunObserver =
    std::function<void(const std::shared_ptr<const Schedule>& run, RunReport& report)>;

// Checks runs that between them show every finding of every run, and hands each possible one to
// `observe`. Returns false if the budget ran out before that was sure.
//
// It begins with three reductions: states merge, paths with one signature are not all crossed, and
// like ranks are not permuted. It drops any of them that a run shows might hide something.
bool for_each_run(const spec::Instance& instance, const CheckOptions& options,
                  const RunObserver& observe, OccurrenceFinder* finder = nullptr);

}  // namespace streamproof
