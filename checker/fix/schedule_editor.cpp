#include <algorithm>
#include <map>
#include <utility>

#include "checker/fix/editor.hpp"
#include "model/schedule/rewriter.hpp"

namespace streamproof::fix {
namespace {

// A recording has no loop turns, so a visit is a row of calls that have the site on their stack.
Trail python_stack(const Program& program, CallId id) {
  const Call& call = program.calls[id];
  Trail trail{{call.statement}};
  for (FrameId f = call.frame; f != kNone; f = program.frames[f].parent) {
    trail.push_back({program.frames[f].statement});
  }
  return trail;
}

std::size_t deepest_stack(const Program& program) {
  std::vector<std::size_t> depths;
  std::size_t deepest = 1;
  for (const Frame& frame : program.frames) {
    depths.push_back(frame.parent == kNone ? 2 : depths[frame.parent] + 1);
    deepest = std::max(deepest, depths.back());
  }
  return deepest;
}

// Copies a program with the effects of the edits.
class ProgramEditor {
 public:
  ProgramEditor(ProgramRewriter& rewriter, const Symbols& symbols, const std::vector<Edit>& edits)
      : rewriter_(rewriter),
        old_(rewriter.old()),
        symbols_(symbols),
        edits_(edits),
        deepest_(deepest_stack(old_)) {}

  void apply() {
    Trail previous;
    for (CallId id = 0; id <= old_.calls.size(); ++id) {
      // Python frees a tensor wherever its last reference happens to go.
      if (id < old_.calls.size() && old_.calls[id].releases()) {
        copy(id);
        continue;
      }
      Trail current = id < old_.calls.size() ? python_stack(old_, id) : Trail();
      for (const bool before : {false, true}) {
        for (const Edit& edit : edits_) {
          if ((edit.place.placement == Placement::Before) != before) continue;
          if (before ? parts_with(edit.place.site, id, current, previous)
                     : parts_with(edit.place.site, latest_, previous, current)) {
            add_effect(edit.effect, before ? id : latest_);
          }
        }
      }
      if (id < old_.calls.size()) copy(id);
      previous = std::move(current);
    }
  }

 private:
  // Whether the site runs at `call`, whose stack is `trail`, and surely not at the call next to it.
  // A recording keeps only the top of each stack, so a line such as `loss.backward()` can drop out
  // of sight while it still runs. In doubt nothing is added: a wait that the real code would not
  // have must never pass for a fix.
  bool parts_with(SiteId site, CallId call, const Trail& trail, const Trail& other) const {
    const auto found = std::find(trail.begin(), trail.end(), Execution{site});
    if (found == trail.end() || std::count(other.begin(), other.end(), Execution{site}) != 0) {
      return false;
    }
    if (found == trail.begin() && old_.calls[call].is_wait() && !old_.calls[call].implicit) {
      return true;
    }
    if (!other.empty() && symbols_.statement(other.front().site).line == 0) return false;
    const auto same_function = [&](const Execution& a, const Execution& b) {
      const Statement& first = symbols_.statement(a.site);
      const Statement& second = symbols_.statement(b.site);
      return first.file == second.file && first.function == second.function;
    };
    return other.size() < deepest_ || std::find_first_of(found, trail.end(), other.begin(),
                                                         other.end(), same_function) != trail.end();
  }

  void add_effect(const Effect& effect, CallId anchor) {
    const StreamId stream = stream_named(effect.stream);
    const StreamId source = stream_named(effect.source);
    std::vector<EventId>& records = records_[effect.event];
    const EventId event =
        records.size() < effect.lag ? kNone : records[records.size() - effect.lag];
    if (effect.kind == CallKind::DeviceSync) rewriter_.insert(anchor).sync_device();
    if (effect.kind == CallKind::EventSync && event != kNone)
      rewriter_.insert(anchor).sync_event(event);
    if (stream == kNoStream) return;
    if (effect.kind == CallKind::StreamSync) {
      rewriter_.insert(anchor).sync_stream(stream);
    } else if (effect.kind == CallKind::Record) {
      records.push_back(rewriter_.insert(anchor).record(stream).event());
    } else if (effect.kind == CallKind::WaitEvent && event != kNone) {
      rewriter_.insert(anchor).wait_event(stream, event);
    } else if (effect.kind == CallKind::WaitStream && source != kNoStream) {
      rewriter_.insert(anchor).wait_stream(stream, source);
    }
  }

  void copy(CallId id) {
    const Call& call = old_.calls[id];
    if (!call.releases()) latest_ = id;
    is_removed(call) ? rewriter_.remove(id) : rewriter_.copy(id);
    if (call.is_work()) add_marks(id);
  }

  bool is_removed(const Call& call) const {
    return !call.implicit && (call.is_wait() || call.kind == CallKind::RecordStream) &&
           std::any_of(edits_.begin(), edits_.end(), [&](const Edit& edit) {
             return edit.place == Place{Placement::Instead, call.statement};
           });
  }

  void add_marks(CallId work) {
    const Call& call = old_.calls[work];
    for (const Edit& edit : edits_) {
      const Effect& mark = edit.effect;
      if (mark.kind != CallKind::RecordStream || edit.place.site != call.statement) continue;
      if (old_.streams[call.stream].name != mark.stream) continue;
      for (const Access& access : old_.accesses_of(work)) {
        const CallId allocation = old_.buffers[access.buffer].allocation;
        if (allocation != kNone && old_.calls[allocation].statement == mark.allocation) {
          rewriter_.insert(work).record_stream(access.buffer, call.stream);
        }
      }
    }
  }

  StreamId stream_named(NameId name) const {
    for (std::size_t s = 0; s < old_.streams.size(); ++s) {
      if (!old_.is_host(s) && old_.streams[s].name == name) return s;
    }
    return kNoStream;
  }

  ProgramRewriter& rewriter_;
  const Program& old_;
  const Symbols& symbols_;
  const std::vector<Edit>& edits_;
  std::size_t deepest_;  // a stack that is less deep has not been cut
  CallId latest_ = 0;
  std::map<std::string, std::vector<EventId>> records_;
};

class EditedSchedule final : public EditedInput {
 public:
  EditedSchedule(std::shared_ptr<const Schedule> schedule, const Limits& limits)
      : schedule_(std::move(schedule)), limits_(&limits) {}

  Examination examine(std::size_t, const CheckOptions& options) const override {
    return {check(schedule_, *limits_, options.poll), {schedule_}};
  }
  SiteId site(const Schedule&, StatementId statement) const override { return statement; }
  Trail trail(const Schedule&, const Program& program, CallId call) const override {
    const Call& made = program.calls[call];
    return made.releases() || made.kind == CallKind::Nop ? Trail() : python_stack(program, call);
  }

 private:
  std::shared_ptr<const Schedule> schedule_;
  const Limits* limits_;
};

class ScheduleEditor final : public Editor {
 public:
  ScheduleEditor(std::shared_ptr<const Schedule> schedule, const Limits& limits)
      : schedule_(std::move(schedule)), limits_(limits) {}

  std::size_t combinations() const override { return 1; }
  const Limits& limits() const override { return limits_; }
  const Outline* outline() const override { return nullptr; }
  std::string_view text() const override { return {}; }

  EditDescription describe(const Edit& edit) const override {
    const auto locate = [&](SiteId site) -> SourceLine {
      if (site == kNone) return {};
      const Statement& statement = schedule_->symbols->statement(site);
      return {std::string(schedule_->text(statement.file)), statement.line};
    };
    return {edit.place.placement, locate(edit.place.site), false, "",
            locate(edit.effect.allocation)};
  }

  std::shared_ptr<const EditedInput> revise(const std::vector<Edit>& edits) const override {
    if (edits.empty()) return std::make_shared<EditedSchedule>(schedule_, limits_);
    const auto edit = [&](ProgramRewriter& rewriter) {
      ProgramEditor(rewriter, *schedule_->symbols, edits).apply();
    };
    return std::make_shared<EditedSchedule>(
        std::make_shared<const Schedule>(rewrite(*schedule_, edit)), limits_);
  }

 private:
  std::shared_ptr<const Schedule> schedule_;
  Limits limits_;
};

}  // namespace

std::unique_ptr<Editor> schedule_editor(std::shared_ptr<const Schedule> schedule,
                                        const Limits& limits) {
  return std::make_unique<ScheduleEditor>(std::move(schedule), limits);
}

}  // namespace streamproof::fix
