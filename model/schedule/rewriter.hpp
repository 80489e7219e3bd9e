// The one way to make a schedule that differs from another by some calls.
#pragma once

#include <functional>

#include "model/schedule/builder.hpp"

namespace streamproof {

// Each call of the old program is to be copied or removed, after those that it refers to. Calls
// keep their ids unless some are inserted or moved, so a finding of the new program then fits the
// old one too.
class ProgramRewriter {
 public:
  explicit ProgramRewriter(const Program& old);

  const Program& old() const { return old_; }

  void copy(CallId id, bool with_accesses = true);
  // With `streams[s]` for each stream `s` that it names. Without its event, a wait orders nothing.
  void copy_onto(CallId id, std::span<const StreamId> streams, bool with_event);
  void remove(CallId id);  // a wait or a RecordStream, to which no other call refers
  // For one new call, which looks as if the line of the old call `anchor` had made it.
  ProgramBuilder insert(CallId anchor);
  StreamId add_stream(const Stream& stream) { return ProgramBuilder(new_).add_stream(stream); }

  Program finish() && { return std::move(new_); }

 private:
  const Program& old_;
  Program new_;
  std::vector<EventId> events_;  // the new id of each old one
};

// With `edit` done to each program. Nothing may be inserted where there are measured times.
Schedule rewrite(Schedule schedule, const std::function<void(ProgramRewriter&)>& edit);

}  // namespace streamproof
