// Reads one rank's call sites and stacks.
#pragma once

#include "traces/recording/declared.hpp"
#include "traces/recording/rank.hpp"

namespace streamproof::traces {

struct RecordedStack {
  StatementId statement = 0;
  FrameId frame = kNone;
};

class StackReader {
 public:
  StackReader(const RecordingLines& lines, RecordingTables& tables, Program& program)
      : lines_(lines), tables_(tables), symbols_(*tables.symbols), builder_(program) {}

  void read_site(RecordFields& fields);
  void read_stack(RecordFields& fields);

  const RecordedStack& take(RecordFields& fields) { return stacks_.take(fields); }
  Declared<StatementId>& sites() { return sites_; }
  std::size_t size() const { return sites_.size() + stacks_.size(); }

 private:
  StatementId intern(const Statement& s);
  std::vector<StatementId> read_sites(RecordFields& fields);
  // Gives the innermost frame, which points to `whole`.
  FrameId add_frames(const std::vector<StatementId>& sites, FrameId whole);

  const RecordingLines& lines_;
  RecordingTables& tables_;
  Symbols& symbols_;
  ProgramBuilder builder_;
  Declared<StatementId> sites_{lines_, "site"};
  Declared<RecordedStack> stacks_{lines_, "stack"};
  std::map<std::tuple<FrameId, StatementId, NameId, FrameId>, FrameId> frames_;
};

}  // namespace streamproof::traces
