#include "traces/recording/threads.hpp"

#include <algorithm>
#include <set>

#include "model/schedule/rewriter.hpp"

namespace streamproof::traces {
namespace {

// Copies a program of one host, whose calls several threads made. Two calls to one stream keep
// their order only if a hand-off lies between them, so what holds of the copy holds in every order
// of issue.
class ThreadSplitter {
 public:
  ThreadSplitter(const Program& program, const std::vector<std::uint32_t>& threads,
                 const Limits& limits, const RecordingLines& lines)
      : old_(program),
        of_calls_(threads),
        limits_(limits),
        lines_(lines),
        rewriter_(program),
        streams_(program.streams),
        records_(program.events),
        users_(program.streams.size()) {}

  Program split(const std::vector<NameId>& names) {
    add_shares(names);
    for (CallId id = 0; id < old_.calls.size(); ++id) take(id);
    return std::move(rewriter_).finish();
  }

  // The first two calls that communicate in an order that another run may not have.
  const std::optional<std::pair<CallId, CallId>>& unordered() const { return unordered_; }

 private:
  // The latest record on a share that has been handed over, and the old call that it stands for.
  struct Known {
    EventId event = kNone;
    CallId call = 0;
  };
  using Knowledge = std::vector<Known>;  // for each share

  struct Thread {
    std::vector<StreamId> shares;  // for each old stream, or kNoStream
    std::set<StreamId> given;      // the shares that have had a call since its last hand-off
    Knowledge known;
  };

  bool is_hand_off(const Call& call) const {
    return call.kind == CallKind::Record && old_.is_host(call.stream);
  }
  bool is_take_over(const Call& call) const {
    return call.kind == CallKind::EventSync && call.event() != kNone &&
           is_hand_off(old_.calls[records_[call.event()]]);
  }

  void add_shares(const std::vector<NameId>& names) {
    std::vector<std::set<StreamId>> used(names.size(), std::set<StreamId>{old_.host});
    for (CallId id = 0; id < old_.calls.size(); ++id) {
      const Call& call = old_.calls[id];
      std::set<StreamId>& own = used[of_calls_[id]];
      own.insert(call.stream);
      if (call.kind == CallKind::Record) records_[call.event()] = id;
      if (call.kind == CallKind::WaitStream) own.insert(call.source());
      if (is_take_over(call)) handed_[call.event()];
      for (std::size_t s = 0; call.kind == CallKind::DeviceSync && s < old_.streams.size(); ++s) {
        if (old_.syncs(call, s)) own.insert(s);
      }
    }
    for (std::size_t t = 0; t < names.size(); ++t) {
      std::vector<StreamId>& shares = threads_.emplace_back().shares;
      for (std::size_t s = 0; s < old_.streams.size(); ++s) {
        const bool is_used = used[t].contains(s);
        users_[s] += is_used ? 1 : 0;
        shares.push_back(t == 0 ? s : is_used ? streams_.size() : kNoStream);
        if (t == 0 || !is_used) continue;
        if (streams_.size() >= std::min(limits_.streams.value, std::uint64_t{UINT16_MAX - 1})) {
          limits_.streams.refuse(lines_.where());
        }
        Stream& share = streams_.emplace_back(old_.streams[s]);
        share.host = shares.front();
        share.original = s;
        if (share.is_host()) share.thread = names[t];
        if (!share.is_host()) share.kind = Stream::Kind::NonBlocking;
        rewriter_.add_stream(share);
      }
    }
    const std::size_t bytes = (threads_.size() + handed_.size()) * streams_.size() * sizeof(Known);
    if (bytes > limits_.memory_bytes.value) limits_.memory_bytes.refuse(lines_.where());
    for (Thread& thread : threads_) thread.known.resize(streams_.size());
  }

  void take(CallId id) {
    const Call& call = old_.calls[id];
    Thread& thread = threads_[of_calls_[id]];
    if (is_hand_off(call)) return hand_off(id, thread);
    if (is_take_over(call)) return take_over(id, thread);
    const StreamId share = thread.shares[call.stream];
    // Whatever follows this record follows all that any thread gave the stream before the
    // allocation.
    if (call.kind == CallKind::Allocate && users_[call.stream] > 1 && !old_.is_host(call.stream)) {
      complete(id, rewriter_.insert(id).record(share));
    }
    if (call.kind == CallKind::Communication) order_communication(id);
    // In another run, a record that was not handed over comes after the wait.
    const bool has_event =
        call.reads_event() && call.event() != kNone && follows(id, records_[call.event()]);
    rewriter_.copy_onto(id, thread.shares, has_event);
    thread.given.insert(share);
  }

  void hand_off(CallId id, Thread& thread) {
    const auto handed = handed_.find(old_.calls[id].event());
    if (handed == handed_.end()) return;
    thread.given.insert(thread.shares.front());
    for (const StreamId share : std::exchange(thread.given, {})) {
      thread.known[share] = {complete(id, rewriter_.insert(id).record(share)).event(), id};
    }
    handed->second = thread.known;
  }

  // The host waits for the other hosts, and each share for the other shares of its stream.
  void take_over(CallId id, Thread& thread) {
    const Knowledge& handed = handed_.at(old_.calls[id].event());
    for (std::size_t s = 0; s < streams_.size(); ++s) {
      Known& known = thread.known[s];
      if (handed[s].event == kNone || (known.event != kNone && known.event >= handed[s].event))
        continue;
      known = handed[s];
      const StreamId own = thread.shares[streams_[s].host == 0 ? s : streams_[s].original];
      if (own == kNoStream) continue;
      ProgramBuilder builder = rewriter_.insert(id);
      Call& wait = streams_[s].is_host() ? builder.sync_event(known.event)
                                         : builder.wait_event(own, known.event);
      complete(id, wait).stream = own;
    }
  }

  // Of a call that is made for the old call `id`.
  Call& complete(CallId id, Call& call) {
    call.implicit = true;
    call.name = call.pattern = old_.calls[id].name;
    if (old_.calls.size() + ++added_ > limits_.operations.value)
      limits_.operations.refuse(lines_.where());
    return call;
  }

  // Whether `later` is issued after `earlier` in every run.
  bool follows(CallId later, CallId earlier) const {
    const StreamId host = threads_[of_calls_[earlier]].shares.front();
    return of_calls_[later] == of_calls_[earlier] ||
           threads_[of_calls_[later]].known[host].call > earlier;
  }

  // NCCL's kernels wait for their peers on the GPU, so the order between communicators counts too.
  void order_communication(CallId id) {
    const Call& call = old_.calls[id];
    const GroupId group = old_.group_of(call);
    if (old_.groups[group].size < 2) return;
    const bool on_gpu = old_.streams[call.stream].owner != Stream::kNoDevice;
    CallId& latest = communication_.try_emplace(on_gpu ? kNone : group, id).first->second;
    if (!unordered_ && !follows(id, latest)) unordered_ = {latest, id};
    latest = id;
  }

  const Program& old_;
  const std::vector<std::uint32_t>& of_calls_;
  const Limits& limits_;
  const RecordingLines& lines_;
  ProgramRewriter rewriter_;
  std::vector<Stream> streams_;  // of the copy
  std::vector<Thread> threads_;
  std::vector<CallId> records_;              // for each old event
  std::vector<std::uint32_t> users_;         // for each old stream, how many threads use it
  std::map<EventId, Knowledge> handed_;      // for each hand-off that is taken over
  std::map<GroupId, CallId> communication_;  // the latest of each group, and with kNone on any GPU
  std::optional<std::pair<CallId, CallId>> unordered_;
  std::uint64_t added_ = 0;
};

}  // namespace

void ThreadReader::read_thread(RecordFields& fields, const Program& program) {
  of_calls_.resize(program.calls.size(), current_);
  const std::int64_t number = fields.integer("the thread", 0, INT32_MAX);
  if (!fields.empty() && numbers_.try_emplace(number, names_.size()).second) {
    if (names_.size() >= kNoStream) lines_.fail("there are too many threads");
    names_.push_back(symbols_.intern(fields.text("the thread's name")));
  }
  const auto known = numbers_.find(number);
  has_unknown_thread_ = has_unknown_thread_ || known == numbers_.end();
  current_ = known == numbers_.end() ? 0 : known->second;
}

void ThreadReader::read_hand_off(ProgramBuilder builder, RecordFields& fields) {
  hand_offs_.add(fields) = builder.record(0).event();
}

void ThreadReader::read_take_over(ProgramBuilder builder, RecordFields& fields) {
  builder.sync_event(hand_offs_.take(fields));
}

void ThreadReader::finish(Program& program, const Limits& limits, std::vector<Caveat>& caveats) {
  if (has_unknown_thread_) {
    caveats.push_back(
        {"a second host thread, whose start was not seen, uses the GPU or communicates; its calls "
         "are judged as the first one's, which may hide a race",
         true});
  }
  if (names_.size() == 1 && hand_offs_.size() == 0) return;
  of_calls_.resize(program.calls.size(), current_);
  ThreadSplitter splitter(program, of_calls_, limits, lines_);
  Program split = splitter.split(names_);
  if (const auto& calls = splitter.unordered()) {
    const auto place = [&](CallId id) {
      const Statement& statement = symbols_.statement(program.calls[id].statement);
      return fmt::format("{}:{}", symbols_.name(statement.file), statement.line);
    };
    caveats.push_back(
        {fmt::format("two threads communicate, at {} and {}, with no hand-off between; ranks that "
                     "issue the two in different orders may hang or mix their data",
                     place(calls->first), place(calls->second)),
         true});
  }
  program = std::move(split);
}

}  // namespace streamproof::traces
