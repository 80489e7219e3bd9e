#include "checker/fix/python_candidates.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "checker/fix/python_stacks.hpp"
#include "checker/fix/vocabulary.hpp"
#include "model/schedule/python_source.hpp"

namespace streamproof::fix {
namespace {

// Nominal durations seldom show what a wait costs, and a mark holds up nothing.
constexpr std::uint32_t kPenaltyForNoMark = 4 * Change::kLineWeight;
// A handle or an event is the usual way to wait for less than the whole device.
constexpr std::uint32_t kDeviceSyncPenalty = 2 * Change::kLineWeight;
// Of two host waits that seem as fast, the one that runs once is surely no slower.
constexpr std::uint32_t kRepeatedStallPenalty = 1;
// Of two waits for a handle that seem as fast, the later one is surely no slower.
constexpr std::uint32_t kEarlyWaitPenalty = 1;

class PythonProposer {
 public:
  PythonProposer(const Hazard& hazard, const Editor& editor, const std::vector<Change>& made)
      : hazard_(hazard),
        program_(*hazard.program),
        symbols_(*hazard.run->symbols),
        source_(*symbols_.python),
        words_(hazard, editor, made) {
    for (const StreamWord& word : words_.waiters()) waiter_ = word.name;
    for (const StreamWord& word : words_.sources()) awaited_ = word.name;
    count_visits();
  }

  std::vector<Change> propose() {
    if (!hazard_.allocation_trail.empty()) add_marks();
    penalty_ = changes_.empty() ? 0 : kPenaltyForNoMark;
    add_handle_waits();
    // The user's own lines come first, so that a search which stops early has tried them.
    std::vector<Place> gaps = hazard_.gaps;
    std::stable_partition(gaps.begin(), gaps.end(),
                          [&](const Place& gap) { return !is_installed(gap.site); });
    for (const Place& gap : gaps) add_waits(gap);
    for (const EventPair& span : hazard_.spans) add_event_pair(span);
    return std::move(changes_);
  }

 private:
  void count_visits() {
    const PythonStacks stacks(symbols_);
    Trail previous;
    for (CallId id = 0; id < program_.calls.size(); ++id) {
      if (!program_.calls[id].is_work()) continue;
      Trail current = stacks.trail(program_, id);
      for (const Execution& at : current) {
        if (std::ranges::count(previous, at) == 0) ++visits_[at.site];
      }
      previous = std::move(current);
    }
  }

  bool is_installed(SiteId site) const {
    return source_.installed.contains(symbols_.statement(site).file);
  }

  const PythonStatement* statement_at(SiteId site) const {
    const auto found = source_.statements.find(site);
    return found == source_.statements.end() ? nullptr : &found->second;
  }

  // An expression for the stream at that site, or empty.
  std::string_view spell(std::optional<NameId> stream, SiteId site) const {
    if (const PythonStatement* statement = statement_at(site)) {
      for (const auto& [expression, name] : statement->streams) {
        if (name == stream) return symbols_.name(expression);
      }
    }
    return {};
  }

  // Whether a variable that is set at the first is sure to be set at the second.
  bool dominates(SiteId first, SiteId second) const {
    const Statement& a = symbols_.statement(first);
    const Statement& b = symbols_.statement(second);
    const PythonStatement* setter = statement_at(first);
    return setter != nullptr && a.file == b.file && a.function == b.function &&
           setter->last_line < b.line && b.line <= setter->block_end;
  }

  void add(FixKind kind, std::vector<Edit> edits, std::uint32_t penalty = 0) {
    const bool in_library = is_installed(edits.front().place.site);
    changes_.push_back({kind, std::move(edits), penalty_ + penalty, in_library});
  }

  bool has_value(SiteId site, NameId expression) const {
    const auto& values = statement_at(site)->values;
    return !values || values->contains(expression);
  }

  // At a visit that issued no work, and so was not seen, the expression may have been anything.
  std::string guard_for(SiteId site, NameId tensor) const {
    const auto& values = statement_at(site)->values;
    if (values && values->at(tensor)) return "";
    return fmt::format(R"(if getattr({}, "is_cuda", False): )", symbols_.name(tensor));
  }

  // What a line takes from another stream is marked together, as `x` and `y` of one batch are.
  void add_marks() {
    const std::uint32_t own = program_.buffers[hazard_.buffer].names;
    if (own == kNone) return;
    const NameId stream = program_.streams[program_.calls[hazard_.earlier].stream].name;
    for (const auto& [site, variable] :
         std::set(source_.blocks[own].holders.begin(), source_.blocks[own].holders.end())) {
      const std::string_view user = spell(stream, site);
      if (user.empty() || !has_value(site, variable)) continue;
      const auto mark = [&, at = site](NameId tensor) {
        return Edit{{Placement::Before, at},
                    fmt::format("{}{}.record_stream({})", guard_for(at, tensor),
                                symbols_.name(tensor), user),
                    {.kind = CallKind::RecordStream, .stream = stream, .variable = tensor}};
      };
      add(FixKind::RecordStream, {mark(variable)});
      std::vector<Edit> all;
      for (const NameId tensor : allocated_alike(site)) all.push_back(mark(tensor));
      if (all.size() > 1) add(FixKind::RecordStream, std::move(all));
    }
  }

  // The expressions at a site for blocks that come from the same line and pool as the hazard's.
  std::set<NameId> allocated_alike(SiteId site) const {
    const Call& model = program_.calls[program_.buffers[hazard_.buffer].allocation];
    std::set<NameId> variables;
    for (const Buffer& block : program_.buffers) {
      if (block.names == kNone) continue;
      const Call& made = program_.calls[block.allocation];
      if (made.statement != model.statement || made.stream != model.stream) continue;
      for (const auto& [at, variable] : source_.blocks[block.names].holders) {
        if (at == site && has_value(site, variable)) variables.insert(variable);
      }
    }
    return variables;
  }

  // `wait()` holds up the current stream, which is known only at the two operations' own lines.
  void add_handle_waits() {
    const Call& work = program_.calls[hazard_.earlier];
    const PythonStatement* maker = statement_at(work.statement);
    if (work.kind != CallKind::Communication || maker == nullptr || !maker->handle) return;
    const bool on_host = program_.streams[work.stream].owner == Stream::kNoDevice;
    const StreamId caller = words_.caller_of(hazard_.earlier);
    if (!on_host && caller == kNoStream) return;

    const bool kept = *maker->handle != 0;
    const std::string handle =
        kept ? std::string(symbols_.name(*maker->handle)) : words_.fresh_name("handle");
    const std::string guard =
        maker->handle_is_optional ? fmt::format("if {} is not None: ", handle) : "";
    const std::string key = fmt::format("handle of {}", work.statement);
    const Edit naming{{Placement::Naming, work.statement},
                      kept ? "" : handle,
                      {CallKind::Record, program_.streams[work.stream].name, 0, key}};
    const auto wait_at = [&](const Place& place, NameId current, std::uint32_t penalty) {
      const Effect wait{on_host ? CallKind::EventSync : CallKind::WaitEvent, current, 0, key};
      add(FixKind::Handle, {naming, {place, guard + handle + ".wait()", wait}}, penalty);
    };
    const auto own_line = std::ranges::find_if(
        hazard_.later_trail, [&](const Execution& at) { return statement_at(at.site) != nullptr; });
    if ((on_host || waiter_) && own_line != hazard_.later_trail.end() &&
        dominates(work.statement, own_line->site) && is_always_alike(work, false)) {
      wait_at({Placement::Before, own_line->site}, waiter_.value_or(0), 0);
    }
    if (is_always_alike(work, true)) {
      wait_at({Placement::After, work.statement}, on_host ? 0 : program_.streams[caller].name,
              kEarlyWaitPenalty);
    }
  }

  // Otherwise a handle of one group could pass for that of another. A wait that follows at once
  // needs the same current stream too, and there a synchronous call on the group does as well.
  bool is_always_alike(const Call& work, bool at_once) const {
    const StreamId caller = words_.caller_of(hazard_.earlier);
    for (CallId id = 0; id < program_.calls.size(); ++id) {
      const Call& other = program_.calls[id];
      if (other.kind != CallKind::Communication || other.statement != work.statement ||
          other.name != work.name) {
        continue;
      }
      const bool is_alike = other.stream == work.stream
                                ? !at_once || words_.caller_of(id) == caller
                                : at_once && other.stream == caller &&
                                      program_.group_of(other) == program_.group_of(work);
      if (!is_alike) return false;
    }
    return true;
  }

  void add_waits(const Place& gap) {
    const PythonStatement* statement = statement_at(gap.site);
    if (statement == nullptr) return;
    const std::string_view waiter = spell(waiter_, gap.site);
    const std::string_view awaited = spell(awaited_, gap.site);
    if (waiter_ && awaited_ && !waiter.empty() && !awaited.empty() && waiter != awaited) {
      add(FixKind::WaitStream, {{gap,
                                 fmt::format("{}.wait_stream({})", waiter, awaited),
                                 {CallKind::WaitStream, *waiter_, *awaited_}}});
    }
    const std::uint32_t repeated = visits_[gap.site] > 1 ? kRepeatedStallPenalty : 0;
    if (awaited_ && !awaited.empty()) {
      add(FixKind::StreamSync,
          {{gap, fmt::format("{}.synchronize()", awaited), {CallKind::StreamSync, *awaited_}}},
          repeated);
    } else if (statement->device_sync != 0) {
      add(FixKind::DeviceSync,
          {{gap,
            fmt::format("{}()", symbols_.name(statement->device_sync)),
            {CallKind::DeviceSync}}},
          kDeviceSyncPenalty + repeated);
    }
  }

  void add_event_pair(const EventPair& span) {
    const std::string_view awaited = spell(awaited_, span.record.site);
    const std::string_view waiter = spell(waiter_, span.wait.site);
    if (!awaited_ || awaited.empty() || (waiter_ && waiter.empty()) ||
        !dominates(span.record.site, span.wait.site)) {
      return;
    }
    const std::string event = words_.fresh_name("done");
    const Edit record{span.record,
                      fmt::format("{} = {}.record_event()", event, awaited),
                      {CallKind::Record, *awaited_, 0, event}};
    const std::string code =
        waiter_ ? fmt::format("{}.wait_event({})", waiter, event) : event + ".synchronize()";
    const Effect wait{waiter_ ? CallKind::WaitEvent : CallKind::EventSync, waiter_.value_or(0), 0,
                      event};
    add(waiter_ ? FixKind::Event : FixKind::EventSync, {record, {span.wait, code, wait}});
  }

  const Hazard& hazard_;
  const Program& program_;
  const Symbols& symbols_;
  const PythonSource& source_;
  Vocabulary words_;
  std::optional<NameId> waiter_;   // none for the host
  std::optional<NameId> awaited_;  // none for a stream that PyTorch does not hand out
  std::map<SiteId, std::uint32_t> visits_;
  std::uint32_t penalty_ = 0;
  std::vector<Change> changes_;
};

}  // namespace

std::vector<Change> propose_in_python(const Hazard& hazard, const Editor& editor,
                                      const std::vector<Change>& made) {
  return PythonProposer(hazard, editor, made).propose();
}

}  // namespace streamproof::fix
