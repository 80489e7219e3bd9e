#include "checker/fix/candidates.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "checker/fix/python_candidates.hpp"
#include "checker/fix/vocabulary.hpp"
#include "model/language/syntax/words.hpp"
#include "model/schedule/python_source.hpp"

namespace streamproof::fix {
namespace {

constexpr std::size_t kGapsForEachSpelling = 6;  // beyond the streams' own names
constexpr std::size_t kGapsForHostWaits = 3;

class Proposer {
 public:
  Proposer(const Hazard& hazard, const Editor& editor, const std::vector<Change>& made)
      : hazard_(hazard),
        editor_(editor),
        words_(hazard, editor, made),
        waiters_(words_.waiters()),
        sources_(words_.sources()) {}

  std::vector<Change> propose() {
    add_marks();
    if (words_.has_handle() && !waiters_.empty()) {
      add_handle_waits();
      add_kept_handles();
    }
    add_stream_waits();
    add_event_waits();
    for (const EventPair& span : hazard_.spans) add_event_pairs(span);
    add_host_waits();
    return std::move(changes_);
  }

 private:
  void add_marks() {
    if (hazard_.allocation_trail.empty() || hazard_.earlier_trail.empty()) return;
    const SiteId allocation = hazard_.allocation_trail.front().site;
    for (const StreamWord& source : sources_) {
      const auto add = [&](const Place& place, const std::string& block) {
        if (block.empty()) return;
        const Edit mark{
            place,
            fmt::format("{}.record_stream({})", block, source.code),
            {.kind = CallKind::RecordStream, .stream = source.name, .allocation = allocation}};
        changes_.push_back({FixKind::RecordStream, {mark}, source.penalty});
      };
      if (editor_.outline() == nullptr) {
        add({Placement::After, hazard_.earlier_trail.front().site}, "tensor");
      } else if (!hazard_.free_trail.empty()) {
        add({Placement::Before, hazard_.free_trail.front().site}, words_.freed_block());
        add({Placement::After, allocation}, words_.variable(hazard_.allocation_trail));
      }
    }
  }

  void add_handle_waits() {
    for (const TokenWord& handle : words_.tokens({hazard_.earlier_trail, hazard_.repeats})) {
      for (const Place& place : hazard_.waits) {
        const Edit wait{place, handle.code + ".wait()", {}, handle.header};
        changes_.push_back({FixKind::Handle, {wait}, handle.penalty});
      }
    }
  }

  // For a handle that is dropped, or overwritten before it is needed.
  void add_kept_handles() {
    if (hazard_.spans.empty()) return;
    const EventPair& span = hazard_.spans.front();
    const StreamId stream = hazard_.program->calls[hazard_.earlier].stream;
    const std::string list = words_.fresh_name("handles");
    const Effect record{CallKind::Record, hazard_.program->streams[stream].name, 0, list};
    Effect wait{CallKind::WaitEvent, waiters_.front().name, 0, list};

    Change queued{FixKind::Handle};
    std::string handle = words_.variable(hazard_.earlier_trail);
    if (handle.empty()) {
      handle = words_.fresh_name("handle");
      const Place naming{Placement::Naming, span.record.site};
      changes_.push_back(
          {FixKind::Handle, {{naming, handle, record}, {span.wait, handle + ".wait()", wait}}});
      queued.edits.push_back({naming, handle});
    }
    wait.lag = span.lag;
    queued.edits.push_back({Place(), list + " = []"});
    queued.edits.push_back({span.record, fmt::format("{}.append({})", list, handle), record});
    queued.edits.push_back({span.wait, fmt::format("{}[-{}].wait()", list, span.lag), wait,
                            fmt::format("if len({}) >= {}", list, span.lag)});
    changes_.push_back(std::move(queued));
  }

  void add_stream_waits() {
    for (std::size_t g = 0; g < hazard_.gaps.size(); ++g) {
      for (const StreamWord& waiter : waiters_) {
        for (const StreamWord& source : sources_) {
          const bool own_names = &waiter == waiters_.data() && &source == sources_.data();
          if (waiter.code == source.code || (!own_names && g >= kGapsForEachSpelling)) continue;
          const Edit wait{hazard_.gaps[g],
                          fmt::format("{}.wait_stream({})", waiter.code, source.code),
                          {CallKind::WaitStream, waiter.name, source.name}};
          changes_.push_back({FixKind::WaitStream, {wait}, waiter.penalty + source.penalty});
        }
      }
    }
  }

  // Adds `edits` with a wait for `event`, by each stream that could wait, or else by the host.
  void add_with_event_wait(const std::vector<Edit>& edits, const Place& place,
                           const TokenWord& event, const std::string& name = {},
                           std::uint32_t lag = 1) {
    const auto add = [&](FixKind fix_kind, const Edit& wait, std::uint32_t penalty) {
      changes_.push_back({fix_kind, edits, event.penalty + penalty});
      changes_.back().edits.push_back(wait);
    };
    if (waiters_.empty()) {
      const Effect effect{CallKind::EventSync, 0, 0, name, lag};
      add(FixKind::EventSync, {place, event.code + ".synchronize()", effect, event.header}, 0);
    }
    for (const StreamWord& waiter : waiters_) {
      const Effect effect{CallKind::WaitEvent, waiter.name, 0, name, lag};
      const std::string code = fmt::format("{}.wait_event({})", waiter.code, event.code);
      add(FixKind::Event, {place, code, effect, event.header}, waiter.penalty);
    }
  }

  void add_event_waits() {
    for (const Waitable& record : hazard_.records) {
      for (const TokenWord& event : words_.tokens(record)) {
        for (const Place& place : hazard_.waits) add_with_event_wait({}, place, event);
      }
    }
  }

  // An event that is made at the top is recorded there too, so that no wait finds it unrecorded.
  void add_event_pairs(const EventPair& span) {
    const std::string name = words_.fresh_name("done");
    for (const StreamWord& source : sources_) {
      const std::string& own_name = sources_.front().code;
      const std::string first =
          (spec::is_identifier(own_name) ? own_name : "default") + ".record_event()";
      const auto add = [&](const std::string& made, const std::string& record,
                           const std::string& event, std::uint32_t lag, std::uint32_t penalty = 0) {
        std::vector<Edit> edits;
        if (!made.empty()) edits.push_back({Place(), fmt::format("{} = {}", name, made)});
        edits.push_back({span.record, record, {CallKind::Record, source.name, 0, name}});
        add_with_event_wait(edits, span.wait, {event, "", source.penalty + penalty}, name, lag);
      };
      const std::string earlier = words_.copy_index(hazard_.earlier_trail);
      const std::string later = words_.copy_index(hazard_.later_trail);
      if (!earlier.empty() && !later.empty()) {
        const std::string_view copies =
            hazard_.run->text(hazard_.program->buffers[hazard_.buffer].name);
        add(fmt::format("[{} for _ in {}]", first, copies),
            fmt::format("{}[{}].record({})", name, earlier, source.code),
            fmt::format("{}[{}]", name, later), span.lag, 1);
      }
      if (span.lag > 1) {
        add(fmt::format("[{} for _ in range({})]", first, span.lag),
            fmt::format("{}.append({}.record_event())", name, source.code),
            fmt::format("{}[-{}]", name, span.lag), span.lag, 2);
      }
      if (editor_.outline() != nullptr) {
        add("", fmt::format("{} = {}.record_event()", name, source.code), name, 1);
      }
      add(first, fmt::format("{}.record({})", name, source.code), name, 1);
    }
  }

  void add_host_waits() {
    // Where only the host can wait, these take the part of the stream waits.
    const std::size_t gaps = waiters_.empty() ? hazard_.gaps.size() : kGapsForHostWaits;
    for (std::size_t g = 0; g < std::min(gaps, hazard_.gaps.size()); ++g) {
      for (const StreamWord& source : sources_) {
        const Edit wait{
            hazard_.gaps[g], source.code + ".synchronize()", {CallKind::StreamSync, source.name}};
        changes_.push_back({FixKind::StreamSync, {wait}, source.penalty});
      }
      if (g >= kGapsForHostWaits) continue;
      const Edit wait{hazard_.gaps[g], "synchronize()", {CallKind::DeviceSync}};
      changes_.push_back({FixKind::DeviceSync, {wait}});
    }
  }

  const Hazard& hazard_;
  const Editor& editor_;
  Vocabulary words_;
  std::vector<StreamWord> waiters_;
  std::vector<StreamWord> sources_;
  std::vector<Change> changes_;
};

}  // namespace

std::string identity(const Change& change, const Editor& editor) {
  std::string text;
  for (const Edit& edit : change.edits) {
    if (editor.outline() != nullptr && edit.place.placement < Placement::Naming) {
      const Gap gap = editor.outline()->gap(edit.place);
      text += fmt::format("{}+{}", gap.after_line, gap.indent);
    } else {
      text += fmt::format("{}@{}", edit.place.site, static_cast<int>(edit.place.placement));
    }
    text += fmt::format(" {} {} {}\n", edit.effect.allocation, edit.header, edit.code);
  }
  return text;
}

std::vector<Change> propose(const Hazard& hazard, const Editor& editor,
                            const std::vector<Change>& made, const std::optional<Place>& only_at) {
  Hazard narrowed = hazard;
  if (only_at) {
    narrowed.gaps = narrowed.waits = {*only_at};
    narrowed.spans.clear();
    narrowed.allocation_trail.clear();
  }
  std::set<std::string> seen;
  for (const Change& change : made) seen.insert(identity(change, editor));

  // Kinds of fix take turns. A host wait seldom wins where a stream can wait, so it gets fewer.
  std::multimap<std::pair<std::size_t, FixKind>, Change> by_turn;
  std::map<FixKind, std::size_t> turns;
  const bool host_only = hazard.program->is_host(hazard.program->calls[hazard.later].stream);
  for (Change& change : has_scopes(*hazard.run->symbols)
                            ? propose_in_python(narrowed, editor, made)
                            : Proposer(narrowed, editor, made).propose()) {
    const auto is_elsewhere = [&](const Edit& edit) { return only_at && edit.place != *only_at; };
    if (std::ranges::any_of(change.edits, is_elsewhere)) continue;
    if (!seen.insert(identity(change, editor)).second) continue;
    const std::size_t stride = change.fix_kind == FixKind::WaitStream       ? 1
                               : stalls_host(change.fix_kind) && !host_only ? 8
                                                                            : 2;
    const std::size_t turn =
        change.fix_kind == FixKind::RecordStream ? 0 : turns[change.fix_kind] += stride;
    const bool first_handle = change.fix_kind == FixKind::Handle && turn == stride;
    by_turn.emplace(std::pair(first_handle ? 0 : turn, change.fix_kind), std::move(change));
  }
  std::vector<Change> changes;
  for (auto& [turn, change] : by_turn) changes.push_back(std::move(change));
  return changes;
}

}  // namespace streamproof::fix
