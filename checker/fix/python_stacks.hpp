// Which statements of a recording run at each call, and so where one begins and ends.
#pragma once

#include <vector>

#include "checker/fix/editor.hpp"

namespace streamproof::fix {

class PythonStacks {
 public:
  explicit PythonStacks(const Symbols& symbols);

  // One site stands for all those of a statement that takes several lines.
  SiteId statement_of(SiteId site) const { return site == kNone ? kNone : statements_[site]; }

  // A recording has no loop turns, so a visit is a row of calls that have the site on their stack.
  Trail trail(const Program& program, CallId call) const;

  // Whether the site is on `trail`, and surely does not run at the neighbouring call, whose stack
  // is `other`. In doubt it is false: a wait that the real code would not have must never pass for
  // a fix.
  bool parts_with(SiteId site, const Trail& trail, const Trail& other) const;

  bool has_room_at(const Place& place) const;

 private:
  const Symbols* symbols_;
  bool whole_;
  std::vector<SiteId> statements_;
};

// Python frees a tensor wherever its last reference goes, and the allocator's marks come with that.
bool has_place_in_source(const Call& call);

}  // namespace streamproof::fix
