// The threads of one rank. Its calls are read as if one thread made them, and told apart at the
// end.
#pragma once

#include <map>
#include <vector>

#include "model/schedule/builder.hpp"
#include "support/limits.hpp"
#include "traces/recording/declared.hpp"

namespace streamproof::traces {

class ThreadReader {
 public:
  ThreadReader(const RecordingLines& lines, Symbols& symbols) : lines_(lines), symbols_(symbols) {}

  void read_thread(RecordFields& fields, const Program& program);
  // Until the end, these two are a record and a wait of the host.
  void read_hand_off(ProgramBuilder builder, RecordFields& fields);
  void read_take_over(ProgramBuilder builder, RecordFields& fields);

  // Gives each thread its own host and shares of streams, and makes each hand-off order those.
  void finish(Program& program, const Limits& limits, std::vector<Caveat>& caveats);

 private:
  const RecordingLines& lines_;
  Symbols& symbols_;
  std::map<std::int64_t, std::uint32_t> numbers_{{0, 0}};  // by the file's own
  std::vector<NameId> names_{0};
  std::vector<std::uint32_t> of_calls_;  // up to the latest change of thread
  std::uint32_t current_ = 0;
  bool has_unknown_thread_ = false;
  Declared<EventId> hand_offs_{lines_, "hand-off"};
};

}  // namespace streamproof::traces
