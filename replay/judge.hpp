// Reads the logs of runs. It knows nothing of what the checker thinks.
#pragma once

#include <optional>
#include <vector>

#include "replay/plan/plan.hpp"

namespace streamproof::replay {

// Memory that held another stamp than in the reference run.
struct WrongRange {
  RankId rank = 0;
  CallId call = kNone;  // the work that found it, or kNone at the end of the run
  bool reads = false;   // that work read it, and did not only overwrite it
  MemoryRange range;
  Cell expected = 0;
  Cell found = 0;
};

struct Corruption {
  WrongRange first;
  bool forced = false;  // `first` was found by a forced operation, in the memory of its fault
  std::vector<RankId> ranks;
  std::optional<WrongRange> lasting;  // the first that is still wrong at the end
};

// Compares all that both runs got to see.
std::optional<Corruption> find_damage(const Forcing& forcing, const Plan& plan,
                                      const RunLogs& reference, const RunLogs& trial);

// How the memory of the two forced operations lies.
enum class Overlap : std::uint8_t { Apart, BothRead, Conflict };
Overlap contact_of(const Forcing& forcing, const Plan& plan);

DelayState delay_state(const RunLogs& trace);
bool finished(const RunLogs& trace);

// Ranks that stopped at the same calls of one program.
struct StoppedRanks {
  std::vector<RankId> ranks;
  bool finished = false;
  CallId host = kNone;          // the call that the host is blocked in; kNone past its last
  std::vector<CallId> pending;  // communication that started and did not end
};

std::vector<StoppedRanks> find_standstills(const Schedule& run, const Plan& plan,
                                           const RunLogs& trace);

}  // namespace streamproof::replay
