#include "checker/fix/python_stacks.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "model/schedule/python_source.hpp"

namespace streamproof::fix {

PythonStacks::PythonStacks(const Symbols& symbols)
    : symbols_(&symbols), whole_(has_scopes(symbols)), statements_(symbols.statement_count()) {
  std::iota(statements_.begin(), statements_.end(), 0);
  if (!whole_) return;
  std::map<std::pair<NameId, std::uint32_t>, SiteId> first_sites;
  for (const auto& [site, statement] : symbols.python->statements) {
    const NameId file = symbols.statement(site).file;
    statements_[site] = first_sites.try_emplace({file, statement.first_line}, site).first->second;
  }
}

Trail PythonStacks::trail(const Program& program, CallId call) const {
  FrameId frame = program.calls[call].frame;
  if (symbols_->python && frame != kNone && program.frames[frame].value != 0) {
    frame = static_cast<FrameId>(program.frames[frame].value - 1);
  }
  Trail trail{{statement_of(program.calls[call].statement)}};
  for (; frame != kNone; frame = program.frames[frame].parent) {
    trail.push_back({statement_of(program.frames[frame].statement)});
  }
  return trail;
}

bool PythonStacks::parts_with(SiteId site, const Trail& trail, const Trail& other) const {
  const auto found = std::ranges::find(trail, Execution{site});
  if (found == trail.end() || std::ranges::count(other, Execution{site}) != 0) return false;
  if (!other.empty() && symbols_->statement(other.front().site).line == 0) return false;
  if (whole_ || !symbols_->python || other.size() < kInnermostFrames) return true;
  // Of a cut stack, a line such as `loss.backward()` can drop out of sight while it still runs. It
  // has not if the other's unbroken frames reach its function, or one of its callers.
  const auto same_function = [&](const Execution& a, const Execution& b) {
    const Statement& first = symbols_->statement(a.site);
    const Statement& second = symbols_->statement(b.site);
    return first.file == second.file && first.function == second.function;
  };
  return std::find_first_of(found, trail.end(), other.begin(), other.begin() + kInnermostFrames,
                            same_function) != trail.end();
}

bool PythonStacks::has_room_at(const Place& place) const {
  if (!whole_) return true;
  const auto found = symbols_->python->statements.find(place.site);
  return found != symbols_->python->statements.end() &&
         (place.placement == Placement::Before || found->second.falls_through);
}

bool has_place_in_source(const Call& call) {
  return !call.releases() && !(call.kind == CallKind::RecordStream && call.implicit);
}

}  // namespace streamproof::fix
