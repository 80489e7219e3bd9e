// What else an occurrence may spread to than calls, ranks and bytes. In its key, these follow the
// sites. Each is named by a hash, and binds only a revision that has the same name.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "model/occurrence.hpp"
#include "model/schedule/schedule.hpp"

namespace streamproof {

inline constexpr std::size_t kSitesOfOccurrence = 3;

class Circumstances {
 public:
  void add_writers(bool both_write) { both_write_ = both_write_ || both_write; }
  // `between` calls of the earlier site come between the two that race. That may grow with the
  // loop, so how many calls the two sites have is part of its name.
  void add_lag(std::uint32_t between) { lag_ = std::max(lag_, between); }
  // The items of each list that a `for` spells out. Another item is an edit, and not a size.
  void add_items(const Schedule& run, const Program& program, std::span<const FrameId> frames);
  void add_choices(const Schedule& run, const Program& program);
  void add(const Circumstances& other);

  // Choices count only where the search saw every path.
  void append_to(OccurrenceKey& key, bool with_choices) const;

 private:
  using Members = std::map<std::uint32_t, std::set<std::int64_t>>;

  Members outcomes_;  // by the name of the choice
  Members items_;     // by the statement of the loop
  std::uint32_t lag_ = 0;
  bool both_write_ = false;
};

// Whether `now` occurs only where `known` did.
bool keeps_circumstances(const OccurrenceKey& known, const OccurrenceKey& now);

}  // namespace streamproof
