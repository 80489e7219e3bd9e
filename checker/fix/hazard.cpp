#include "checker/fix/hazard.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "model/schedule/python_source.hpp"

namespace streamproof::fix {
namespace {

constexpr CallId kCallsAtEachEnd = 4096;  // of a longer part, the middle is skipped
constexpr std::size_t kMostGaps = 16;
constexpr std::size_t kMostLevels = 4;
constexpr std::size_t kMostRecords = 2;

bool on_trail(const Trail& trail, const Execution& visit) {
  return std::find(trail.begin(), trail.end(), visit) != trail.end();
}

// The last work of the earlier operation's stream that the later one must follow too. A record
// has to lie behind that.
CallId last_conflict(const Program& program, const Finding& finding) {
  const CallId earlier = finding.ops.front().call;
  const CallId later = finding.ops.back().call;
  const auto conflicts = [&](const Access& access) {
    if (access.buffer != finding.range->buffer) return false;
    if (finding.kind == FindingKind::UseAfterFree) return true;
    const std::span<const Access> others = program.accesses_of(later);
    return std::any_of(others.begin(), others.end(), [&](const Access& other) {
      return access.overlaps(other) && (access.writes() || other.writes());
    });
  };
  for (CallId id = later - 1; id > earlier; --id) {
    const Call& call = program.calls[id];
    if (!call.is_work() || call.stream != program.calls[earlier].stream) continue;
    const std::span<const Access> accesses = program.accesses_of(id);
    if (std::any_of(accesses.begin(), accesses.end(), conflicts)) return id;
  }
  return earlier;
}

// Keeps the innermost levels and the outermost.
template <class Level>
void thin_out(std::vector<Level>& levels) {
  if (levels.size() > kMostLevels) levels.erase(levels.begin() + kMostLevels - 1, levels.end() - 1);
}

// Walks from the earlier operation to the later, and notes each statement that it leaves or enters.
class HazardWalk {
 public:
  HazardWalk(Hazard& hazard, const EditedInput& revision) : hazard_(hazard), revision_(revision) {}

  void walk() {
    Trail previous = hazard_.earlier_trail;
    for (CallId id = hazard_.earlier + 1; id <= hazard_.later; ++id) {
      if (id - hazard_.earlier > kCallsAtEachEnd && hazard_.later - id > kCallsAtEachEnd) continue;
      Trail current = revision_.trail(*hazard_.run, *hazard_.program, id);
      if (current.empty()) continue;
      cross(previous, current, Placement::After, id);
      cross(current, previous, Placement::Before, id);
      if (id < hazard_.later) pass(id, current);
      previous = std::move(current);
    }
    choose_spans();
    choose_gaps();
  }

 private:
  struct Boundary {
    CallId next = 0;  // the call that follows
    // The work that a stream wait here would wait for without need, less that which it would not
    // hold up. Only differences between these mean anything.
    Nanoseconds excess = 0;
    std::size_t depth = 0;
  };
  using PlaceKey = std::pair<SiteId, Placement>;

  void cross(const Trail& trail, const Trail& other, Placement placement, CallId next) {
    for (std::size_t i = 0; i < trail.size(); ++i) {
      if (on_trail(other, trail[i]) || !revision_.has_room_at({placement, trail[i].site})) continue;
      boundaries_[{trail[i].site, placement}].push_back({next, excess_, trail.size() - i});
    }
  }

  void pass(CallId id, const Trail& trail) {
    const Call& call = hazard_.program->calls[id];
    const Call& earlier = hazard_.program->calls[hazard_.earlier];
    if (call.is_work()) {
      if (call.stream == earlier.stream) excess_ += call.duration + 1;
      if (call.stream == hazard_.program->calls[hazard_.later].stream) excess_ -= call.duration + 1;
      if (call.statement == earlier.statement) ++hazard_.repeats;
    }
    if (call.kind != CallKind::Record || call.implicit || call.stream != earlier.stream) return;
    for (Waitable& record : hazard_.records) {
      if (record.trail.front().site != trail.front().site) continue;
      ++record.lag;
      return;
    }
    if (hazard_.records.size() < kMostRecords) hazard_.records.push_back({trail});
  }

  // The places at the levels of one operation's trail that the other operation is outside of.
  std::vector<Place> levels(const Trail& trail, Placement placement) const {
    std::vector<Place> places;
    for (const Execution& visit : trail) {
      if (boundaries_.contains({visit.site, placement})) places.push_back({placement, visit.site});
    }
    // In Python any level may be the only one that is the user's, or that has the names in reach.
    if (!has_scopes(*hazard_.run->symbols)) thin_out(places);
    return places;
  }

  void choose_spans() {
    hazard_.waits = levels(hazard_.later_trail, Placement::Before);
    for (const Place& record : levels(hazard_.earlier_trail, Placement::After)) {
      const std::vector<Boundary>& passes = boundaries_[{record.site, record.placement}];
      for (const Place& wait : hazard_.waits) {
        const CallId last = boundaries_[{wait.site, wait.placement}].back().next;
        const auto lag = std::count_if(passes.begin(), passes.end(),
                                       [&](const Boundary& each) { return each.next <= last; });
        if (lag > 0) hazard_.spans.push_back({record, wait, static_cast<std::uint32_t>(lag)});
      }
    }
  }

  void choose_gaps() {
    // Of gaps that are as good, a shallow and late one reads best.
    const auto merit = [](const Boundary& c) { return std::tuple(c.excess, c.depth, ~c.next); };
    std::vector<std::pair<decltype(merit({})), PlaceKey>> ranked;
    for (const auto& [place, boundaries] : boundaries_) {
      auto best = merit(boundaries.front());
      for (const Boundary& boundary : boundaries) best = std::min(best, merit(boundary));
      ranked.emplace_back(best, place);
    }
    std::sort(ranked.begin(), ranked.end());
    ranked.resize(std::min(ranked.size(), kMostGaps));
    std::vector<Place>& gaps = hazard_.gaps;
    for (const auto& [unused, place] : ranked) gaps.push_back({place.second, place.first});
    // A wait just before the later statement is sure to work, so it is tried early.
    if (!hazard_.waits.empty()) gaps.insert(gaps.begin() + 1, hazard_.waits.front());
    for (const EventPair& span : hazard_.spans) gaps.insert(gaps.end(), {span.wait, span.record});
    if (!has_scopes(*hazard_.run->symbols)) return;
    const std::vector<Place> ends = levels(hazard_.earlier_trail, Placement::After);
    gaps.insert(gaps.end(), hazard_.waits.begin(), hazard_.waits.end());
    gaps.insert(gaps.end(), ends.begin(), ends.end());
  }

  Hazard& hazard_;
  const EditedInput& revision_;
  std::map<PlaceKey, std::vector<Boundary>> boundaries_;
  Nanoseconds excess_ = 0;
};

}  // namespace

bool is_work_after_free(const Finding& finding) {
  return finding.kind == FindingKind::UseAfterFree &&
         finding.ops.front().call == finding.ops.back().call;
}

Hazard find_hazard(const Finding& finding, const EditedInput& revision) {
  const Schedule& run = *finding.run;
  const Program& program = run.program_of(finding.ops.front().rank);
  Hazard hazard{&run, &program, last_conflict(program, finding), finding.ops.back().call,
                finding.range->buffer};
  hazard.earlier_trail = revision.trail(run, program, hazard.earlier);
  hazard.later_trail = revision.trail(run, program, hazard.later);
  if (finding.kind == FindingKind::UseAfterFree) {
    const auto free = std::find_if(program.calls.begin(), program.calls.end(), [&](auto& call) {
      return call.kind == CallKind::Free && call.block() == hazard.buffer;
    });
    const CallId allocation = program.buffers[hazard.buffer].allocation;
    if (free != program.calls.end() && allocation != kNone) {
      hazard.allocation_trail = revision.trail(run, program, allocation);
      hazard.free_trail = revision.trail(run, program, free - program.calls.begin());
    }
  }
  HazardWalk(hazard, revision).walk();
  return hazard;
}

}  // namespace streamproof::fix
