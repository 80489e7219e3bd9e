// Judges single runs. Each program is analysed once, however many ranks and runs it is part of.
#pragma once

#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "checker/budget.hpp"
#include "checker/check/rank_analysis.hpp"

namespace streamproof {

class OccurrenceFinder;

struct RunReport {
  std::vector<Finding> findings;  // one for each key
  std::set<StatementId> useful_waits;
  bool possible = true;  // false if a query got an answer that the whole graph rules out
  bool decided = true;   // false if there was too much to ask the graph

  // These say how far other runs that communicate alike may differ from this one.
  std::set<FindingKey> dismissed;  // what would have been found but for other ranks
  bool order_matters = false;      // with other streams and waits it might hang
  bool may_block = false;          // it hangs, or would if its queries were waits

  std::uint64_t effort = 0;  // about the number of calls that were examined
};

class RunChecker {
 public:
  RunChecker(const Limits& limits, Poll poll, OccurrenceFinder* finder = nullptr)
      : limits_(limits), poll_(std::move(poll)), finder_(finder) {}

  RunReport check(const std::shared_ptr<const Schedule>& run);

 private:
  class Judgement;

  Limits limits_;
  Poll poll_;
  OccurrenceFinder* finder_;
  std::unordered_map<std::shared_ptr<const Program>, RankReport> reports_;
};

}  // namespace streamproof
