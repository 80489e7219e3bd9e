// A brute-force judge of small specs, written from the language's definition alone. It takes
// programs from the interpreter, and shares no ordering, matching or checking code with the
// product.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/finding_kind.hpp"
#include "model/language/instance.hpp"

namespace streamproof::testing {

// A failed assertion or sum has one line, given twice.
struct FaultKey {
  FindingKind kind = FindingKind::WriteAfterRead;
  std::uint32_t earlier_line = 0;
  std::uint32_t later_line = 0;

  auto operator<=>(const FaultKey&) const = default;
};

struct FaultExtent {
  RankId rank = 0;          // the lowest affected in any run
  std::uint64_t count = 0;  // the most later operations there in one run
};

// Two calls that race on a buffer, each by its own line and then those of its callers.
struct OraclePair {
  std::vector<std::uint32_t> earlier;
  std::vector<std::uint32_t> later;
  std::string buffer;
  RankId rank = 0;

  auto operator<=>(const OraclePair&) const = default;
};

using LineSet = std::set<std::uint32_t>;

struct OracleAnswer {
  std::map<FaultKey, FaultExtent> faults;  // every error but the hangs
  std::set<OraclePair> pairs;
  // The language does not say which calls a hang names, so these hold all that it may name.
  std::set<LineSet> mismatches;  // one for each communicator that diverges in a run
  LineSet deadlocked;            // calls that start, and lack a member or lie on a cycle
  bool certain_deadlock = false;
  std::uint64_t runs = 0;
  std::uint64_t dropped_runs = 0;  // with an answer to a query that cannot be given
};

// Judges every combination of every rank's choices.
OracleAnswer oracle(const spec::Instance& instance);
// Judges it in its own order of issue.
OracleAnswer oracle(const Schedule& schedule);

}  // namespace streamproof::testing
