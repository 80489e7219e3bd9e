// Seeded random specs for property tests.
#pragma once

#include <cstdint>
#include <string>

namespace streamproof::testing {

// A feature that is on is used by about half of the specs, so that each is also met nearly alone.
struct RandomSpecOptions {
  int min_ranks = 1;
  int max_ranks = 4;
  int size = 12;  // the most steps; a step is one statement or an idiom of a few

  bool blocking_streams = true;
  bool events = true;         // recorded again, or never
  bool ranges = true;         // overlapping views, and several in one kernel
  bool loops = true;          // and functions, whose streams and ranges vary from turn to turn
  bool host_memory = true;    // pinned buffers, copies to and from them, host work
  bool allocator = true;      // empty, free, record_stream, work after a free
  bool collectives = true;    // rooted ones too
  bool handles = true;        // async_op=True
  bool communicators = true;  // groups beside `world`, and round trips through another rank
  bool point_to_point = true;
  bool batches = true;
  bool rank_branches = true;  // streams, ranges and local work that depend on `rank`
  bool hangs = true;          // mismatches, unmatched calls and cycles; off, no spec has one
  bool assertions = true;
  bool sums = true;
  bool choices = false;  // choose and shuffled, with and without same=True
  bool queries = false;  // e.query(), in branches and polling loops

  int choice_bits = 6;  // all the choices of all ranks make at most 2^choice_bits runs
};

// The YAML text of a valid spec, one statement a line, with buffers of eight elements at most. Most
// specs have all or nearly all the waits that they need, so many are safe and many only just
// unsafe.
std::string random_spec(std::uint64_t seed, const RandomSpecOptions& options = {});

}  // namespace streamproof::testing
