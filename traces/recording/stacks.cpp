#include "traces/recording/stacks.hpp"

namespace streamproof::traces {

StatementId StackReader::intern(const Statement& s) {
  const auto [entry, is_new] =
      tables_.sites.try_emplace({s.file, s.line, s.end_line, s.function, s.text});
  if (is_new) entry->second = symbols_.add(s);
  return entry->second;
}

void StackReader::read_site(RecordFields& fields) {
  StatementId& site = sites_.add(fields);
  Statement statement;
  statement.file = symbols_.intern(fields.text("the file"));
  statement.line = fields.integer("the line", 0, INT32_MAX);
  statement.end_line = fields.integer("the last line", statement.line, INT32_MAX);
  statement.function = symbols_.intern(fields.text("the function"));
  statement.text = symbols_.intern(fields.text("the source line"));
  site = intern(statement);
  if (tables_.version >= 2) tables_.source.read_package_path(statement.file, fields);
}

void StackReader::read_stack(RecordFields& fields) {
  RecordedStack& stack = stacks_.add(fields);
  const std::vector<StatementId> sites = read_sites(fields);
  if (sites.size() > tables_.limits.call_depth.value) {
    tables_.limits.call_depth.refuse(lines_.where());
  }
  const bool is_cut = tables_.version >= 2 && !fields.empty();
  stack.statement = sites.empty() ? intern({}) : sites.front();
  stack.frame = add_frames(sites, is_cut ? add_frames(read_sites(fields), kNone) : kNone);
}

std::vector<StatementId> StackReader::read_sites(RecordFields& fields) {
  std::vector<StatementId> sites;  // the innermost first
  for (RecordFields list = fields.list("the sites"); !list.empty();) {
    sites.push_back(sites_.take(list));
  }
  return sites;
}

FrameId StackReader::add_frames(const std::vector<StatementId>& sites, FrameId whole) {
  FrameId frame = kNone;
  for (std::size_t outer = sites.size(); outer-- > 1;) {
    NameId entered = symbols_.statement(sites[outer - 1]).function;
    if (entered == 0) entered = symbols_.intern("<module>");
    const FrameId value = outer == 1 && whole != kNone ? whole + 1 : 0;
    const auto [entry, is_new] = frames_.try_emplace({frame, sites[outer], entered, value});
    if (is_new) {
      entry->second =
          builder_.add_frame({Frame::Kind::Function, frame, sites[outer], entered, value});
    }
    frame = entry->second;
  }
  return frame;
}

}  // namespace streamproof::traces
