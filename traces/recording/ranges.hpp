// What can be settled about a recorded program's memory only once all of it has been read.
#pragma once

#include <cstdint>
#include <vector>

#include "model/schedule/program.hpp"
#include "model/schedule/symbols.hpp"

namespace streamproof::traces {

inline constexpr std::int64_t kMaxRunsInView = 1024;

// An access whose range in the program is only the hull of runs of `length` bytes.
struct StridedAccess {
  struct Repeat {
    std::int64_t count;
    std::int64_t stride;
  };

  std::uint32_t access = 0;
  std::int64_t length = 0;
  std::vector<Repeat> repeats;
};

// Replaces hulls by their runs wherever that can change a verdict: on buffers that several streams
// touch. `strided` is in the order of the accesses. Returns false if some had too many runs.
bool split_strided(Program& program, const std::vector<StridedAccess>& strided);

// Makes bytes the elements of each buffer that is viewed off its own elements' bounds, and gives
// plain copies, fills and reads their own kinds.
void settle_kinds(Program& program, const Symbols& symbols);

}  // namespace streamproof::traces
