// Whether a memory fault fires at given timings: whether its later call starts before its earlier
// one has ended. A use-after-free is taken to get the freed block back.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "checker/budget.hpp"
#include "checker/simulate/racing_pairs.hpp"
#include "checker/simulate/simulator.hpp"

namespace streamproof {

// The pair of a finding that comes nearest to firing, or goes furthest.
struct NearestPair {
  RankId rank = 0;
  CallId earlier = 0;
  CallId later = 0;
  Nanoseconds margin = 0;  // from the earlier's end to the later's start

  bool after_free() const { return earlier == later; }  // wrong at any timings
  bool fires() const { return margin < 0 || after_free(); }
};

// The simulator must outlive it.
class RaceTimer {
 public:
  RaceTimer(const Simulator& simulator, std::span<const Finding> findings, const Limits& limits);

  // For each finding; none if this schedule holds no pair of it. The run must have finished.
  std::vector<std::optional<NearestPair>> nearest(const Timeline& timeline) const;

  // The finding fires when the statement of `pair.earlier` takes longer than this; 0 if it always
  // does. None if it never does, or if the search could take more than is left of `budget`.
  std::optional<Nanoseconds> threshold(std::size_t finding, const NearestPair& pair,
                                       Timings timings, Budget& budget) const;

 private:
  const Simulator* simulator_;
  std::size_t findings_;
  std::vector<std::vector<RacingPair>> pairs_;  // for each program
  std::uint64_t work_;                          // of one run with its pairs
};

// For each finding, its threshold in its own run. Only the first of each cause in a spec has one,
// and only where the schedule is small enough for the search to go unnoticed.
std::vector<std::optional<Nanoseconds>> firing_thresholds(const std::vector<Finding>& findings);

}  // namespace streamproof
