#include <algorithm>
#include <map>
#include <utility>

#include "checker/fix/editor.hpp"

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

bool names_event(CallKind kind) {
  return kind == CallKind::WaitEvent || kind == CallKind::EventSync || kind == CallKind::Query;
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

// Copies a program with the effects of the edits, and renumbers its calls and events to match.
class ProgramRewriter {
 public:
  ProgramRewriter(const Program& old, const Symbols& symbols, const std::vector<Edit>& edits)
      : old_(old), symbols_(symbols), edits_(edits), deepest_(deepest_stack(old)), new_(old) {
    new_.calls.clear();
    new_.delays.clear();
  }

  Program rewrite() {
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
            add_effect(edit.effect, before ? id : latest_, id);
          }
        }
      }
      if (id < old_.calls.size()) copy(id);
      previous = std::move(current);
    }
    return std::move(new_);
  }

 private:
  // Whether the site runs at `call`, whose stack is `trail`, and surely not at the call next to it.
  // A recording keeps only the top of each stack, so a line such as `loss.backward()` can drop out
  // of sight while it still runs. In doubt nothing is added: a wait that the real code would not
  // have must never pass for a fix.
  bool parts_with(SiteId site, CallId call, const Trail& trail, const Trail& other) const {
    const auto found = std::find(trail.begin(), trail.end(), Visit{site});
    if (found == trail.end() || std::count(other.begin(), other.end(), Visit{site}) != 0) {
      return false;
    }
    if (found == trail.begin() && old_.calls[call].is_wait() && !old_.calls[call].implicit) {
      return true;
    }
    if (!other.empty() && symbols_.statement(other.front().site).line == 0) return false;
    const auto same_function = [&](const Visit& a, const Visit& b) {
      const Statement& first = symbols_.statement(a.site);
      const Statement& second = symbols_.statement(b.site);
      return first.file == second.file && first.function == second.function;
    };
    return other.size() < deepest_ || std::find_first_of(found, trail.end(), other.begin(),
                                                         other.end(), same_function) != trail.end();
  }

  void add_effect(const Effect& effect, CallId anchor, CallId next) {
    if (effect.kind == CallKind::Kernel || effect.kind == CallKind::RecordStream) return;
    const bool on_host = effect.kind == CallKind::EventSync || effect.kind == CallKind::DeviceSync;
    const std::uint32_t stream = on_host ? kHostStream : stream_named(effect.stream);
    if (stream == kNone) return;
    std::uint32_t operand = 0;
    if (effect.kind == CallKind::WaitStream) {
      operand = stream_named(effect.source);
    } else if (effect.kind == CallKind::Record) {
      records_[effect.event].push_back(operand = events_++);
    } else if (names_event(effect.kind)) {
      const std::vector<EventId>& records = records_[effect.event];
      operand = records.size() < effect.lag ? kNone : records[records.size() - effect.lag];
    }
    if (operand != kNone) add(effect.kind, static_cast<StreamId>(stream), operand, anchor, next);
  }

  // The new call looks as if the anchor's line had made it.
  void add(CallKind kind, StreamId stream, std::uint32_t operand, CallId anchor, CallId next) {
    Call call;
    call.kind = kind;
    call.stream = stream;
    call.operand = operand;
    call.statement = old_.calls[anchor].statement;
    call.frame = old_.calls[anchor].frame;
    call.first_access = next < old_.calls.size() ? old_.calls[next].first_access
                                                 : static_cast<std::uint32_t>(old_.accesses.size());
    new_.calls.push_back(call);
    if (!old_.delays.empty()) new_.delays.push_back(0);
  }

  void copy(CallId id) {
    Call call = old_.calls[id];
    if (!call.releases()) latest_ = id;
    if (!old_.delays.empty()) delay_ += old_.delays[id];
    if (is_removed(call)) return;
    const auto new_id = static_cast<CallId>(new_.calls.size());
    if (call.kind == CallKind::Record) {
      if (call.operand >= new_event_.size()) new_event_.resize(call.operand + 1);
      call.operand = new_event_[call.operand] = events_++;
    } else if (names_event(call.kind) && call.operand != kNone) {
      call.operand = new_event_[call.operand];
    } else if (call.kind == CallKind::Allocate) {
      new_.buffers[call.operand].allocation = new_id;
    } else if (call.kind == CallKind::Communication) {
      for (std::uint32_t t = 0; t < call.count; ++t) new_.transfers[call.operand + t].call = new_id;
    }
    new_.calls.push_back(call);
    if (!old_.delays.empty()) new_.delays.push_back(std::exchange(delay_, 0));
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
          add(CallKind::RecordStream, call.stream, access.buffer, work, work + 1);
        }
      }
    }
  }

  std::uint32_t stream_named(NameId name) const {
    for (std::uint32_t s = kDefaultStream; s < old_.streams.size(); ++s) {
      if (old_.streams[s].name == name) return s;
    }
    return kNone;
  }

  const Program& old_;
  const Symbols& symbols_;
  const std::vector<Edit>& edits_;
  std::size_t deepest_;  // a stack that is less deep has not been cut
  Program new_;
  CallId latest_ = 0;
  Nanoseconds delay_ = 0;  // of removed calls, which the next call takes over
  EventId events_ = 0;
  std::vector<EventId> new_event_;
  std::map<std::string, std::vector<EventId>> records_;
};

class ScheduleRevision final : public Revision {
 public:
  ScheduleRevision(std::shared_ptr<const Schedule> schedule, const Limits& limits)
      : schedule_(std::move(schedule)), limits_(&limits) {}

  Examination examine(std::size_t, const CheckOptions&) const override {
    return {check(schedule_, *limits_), {schedule_}};
  }
  SiteId site(const Schedule&, StatementId statement) const override { return statement; }
  Trail trail(const Schedule&, const Program& program, CallId call) const override {
    return program.calls[call].releases() ? Trail() : python_stack(program, call);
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

  Instruction describe(const Edit& edit) const override {
    const auto locate = [&](SiteId site) -> SourceLine {
      if (site == kNone) return {};
      const Statement& statement = schedule_->symbols->statement(site);
      return {std::string(schedule_->text(statement.file)), statement.line};
    };
    return {edit.place.placement, locate(edit.place.site), false, "",
            locate(edit.effect.allocation)};
  }

  std::shared_ptr<const Revision> revise(const std::vector<Edit>& edits) const override {
    if (edits.empty()) return std::make_shared<ScheduleRevision>(schedule_, limits_);
    auto edited = std::make_shared<Schedule>(*schedule_);
    for (std::shared_ptr<const Program>& program : edited->programs) {
      program = std::make_shared<const Program>(
          ProgramRewriter(*program, *edited->symbols, edits).rewrite());
    }
    return std::make_shared<ScheduleRevision>(std::move(edited), limits_);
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
