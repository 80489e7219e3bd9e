// The one way to make a schedule that differs from another by some calls.
#pragma once

#include <functional>

#include "model/schedule/builder.hpp"

namespace streamproof {

// Each call of the old program is to be copied or removed, in order. Calls keep their ids unless
// some are inserted, so a finding of the new program then fits the old one too.
class ProgramRewriter {
 public:
  explicit ProgramRewriter(const Program& old);

  const Program& old() const { return old_; }

  void copy(CallId id, bool with_accesses = true);
  void remove(CallId id);  // a wait or a RecordStream, to which no other call refers
  // For one new call, which looks as if the line of the old call `anchor` had made it.
  ProgramBuilder insert(CallId anchor);

  Program finish() && { return std::move(new_); }

 private:
  const Program& old_;
  Program new_;
  std::vector<EventId> events_;  // the new id of each old one
};

// With `edit` done to each program. Nothing may be inserted where there are measured times.
Schedule rewrite(Schedule schedule, const std::function<void(ProgramRewriter&)>& edit);

}  // namespace streamproof
