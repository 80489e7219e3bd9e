// The part of a run between the two operations of a memory fault, and the places in the source
// at which something could be put between them.
#pragma once

#include <vector>

#include "checker/fix/editor.hpp"

namespace streamproof::fix {

// A place for a record behind the earlier operation, and one for its wait before the later.
struct EventPair {
  Place record;
  Place wait;
  std::uint32_t lag = 1;  // how often the run passes the record on its way from one to the other
};

// A statement that already yields something to wait for.
struct Waitable {
  Trail trail;
  std::uint32_t lag = 1;  // how often it runs before the later operation
};

struct Hazard {
  const Schedule* run = nullptr;
  const Program* program = nullptr;
  CallId earlier = 0;
  CallId later = 0;
  BufferId buffer = 0;
  Trail earlier_trail;
  Trail later_trail;
  Trail allocation_trail;  // these two are empty unless it is a use-after-free
  Trail free_trail;

  std::vector<Place> gaps;   // those where a stream wait would hold up the least work come first
  std::vector<Place> waits;  // just before the later operation, from the inside out
  std::vector<EventPair> spans;
  std::uint32_t repeats = 1;      // how often the earlier statement issues work before the later
  std::vector<Waitable> records;  // events that cover the earlier operation
};

// Work that is issued after its block's free, which no wait can put right.
bool is_work_after_free(const Finding& finding);

Hazard find_hazard(const Finding& finding, const EditedInput& revision);

}  // namespace streamproof::fix
