#include "tests/helpers/random_threads.hpp"

#include <array>
#include <random>
#include <vector>

#include <fmt/core.h>

namespace streamproof::testing {
namespace {

constexpr int kThreads = 3;
constexpr std::array kGpuOfStream{-1, 0, 0, 1};  // the host, two streams of one GPU, and another's
constexpr int kLastingBlocks = 2;

using Steps = std::uint32_t;  // a set of them

struct ThreadStep {
  enum class Kind : std::uint8_t {
    Read,
    Write,
    WaitStream,
    Record,
    WaitEvent,
    SyncStream,
    SyncDevice,
    HandOff,
    TakeOver,
    Allocate,
    Mark,
    Free
  };

  Kind kind = Kind::Read;
  int thread = 0;
  int stream = 0;
  int operand = 0;  // a block, a stream or an earlier step
  Steps after = 0;  // all that are issued before it in every order

  bool is_work() const { return kind <= Kind::Write; }
};
using StepKind = ThreadStep::Kind;

// A thread names only the events and blocks that were handed to it, as a real one can.
class ThreadScript {
 public:
  explicit ThreadScript(std::uint64_t seed)
      : random_(seed), threads_(seed % 4 == 0 ? 3 : 2), allocates_(seed % 2 == 1) {
    const std::size_t size = allocates_ ? 14 : 5 + seed % 7;
    if (allocates_) pass_block();
    while (steps.size() < size) add_some();
  }

  std::vector<ThreadStep> steps;

 private:
  int below(int bound) { return static_cast<int>(random_() % bound); }
  int stream() { return 1 + below(allocates_ ? 2 : 3); }

  int add(StepKind kind, int stream, int operand) {
    const int id = static_cast<int>(steps.size());
    if (kind == StepKind::TakeOver) known_[thread_] |= steps[operand].after | 1U << operand;
    steps.push_back({kind, thread_, stream, operand, known_[thread_]});
    known_[thread_] |= 1U << id;
    return id;
  }

  void switch_thread(bool hand_off) {
    const int given = hand_off ? add(StepKind::HandOff, 0, 0) : 0;
    thread_ = (thread_ + 1 + below(threads_ - 1)) % threads_;
    if (hand_off) add(StepKind::TakeOver, 0, given);
  }

  void add_wait() {
    const int kind = below(4);
    const int first = stream();
    if (kind == 0) add(StepKind::SyncStream, first, 0);
    if (kind == 1) add(StepKind::SyncDevice, 0, kGpuOfStream[first]);
    if (kind == 2) add(StepKind::WaitStream, first, stream());
    if (kind != 3) return;
    const int record = add(StepKind::Record, first, 0);
    if (below(2) == 0) switch_thread(true);
    add(StepKind::WaitEvent, stream(), record);
  }

  // Two blocks of one pool. Any thread may allocate the second, before or after the first is freed.
  void pass_block() {
    const int owner = stream();
    const auto use_another = [&] {
      const int user = thread_;
      thread_ = below(threads_);
      const int block = kLastingBlocks + add(StepKind::Allocate, owner, 0);
      const int writer = below(3) == 0 ? stream() : owner;
      if (writer != owner && below(2) == 0) add(StepKind::WaitStream, writer, owner);
      add(StepKind::Write, writer, block);
      thread_ = user;
    };
    const bool early = below(2) == 0;
    thread_ = below(threads_);
    const int block = kLastingBlocks + add(StepKind::Allocate, owner, 0);
    if (below(2) == 0) switch_thread(true);
    if (early) use_another();
    const int user = stream();
    add(StepKind::Read, user, block);
    if (below(4) == 0) add(StepKind::Mark, user, block);
    if (below(3) == 0) switch_thread(true);
    if (below(3) == 0) add(StepKind::WaitStream, owner, user);
    if (below(4) == 0) add_wait();
    add(StepKind::Free, 0, block);
    if (below(3) == 0) switch_thread(true);
    if (!early) use_another();
  }

  void add_some() {
    const int kind = below(10);
    if (kind < 3 || (kind < 5 && allocates_)) return add_wait();
    if (kind < 5 || allocates_) return switch_thread(allocates_ || below(2) == 0);
    const StepKind work = below(2) == 0 ? StepKind::Read : StepKind::Write;
    const int on = below(4) == 0 ? 0 : stream();
    add(work, on, below(4) == 0 ? 1 : 0);
    if (on != 0 && below(2) == 0) add(StepKind::SyncStream, on, 0);
    if (below(2) == 0) switch_thread(below(3) > 0);
  }

  std::mt19937_64 random_;
  int threads_;
  bool allocates_;
  int thread_ = 0;
  std::array<Steps, kThreads> known_{};
};

class IssueOrders {
 public:
  explicit IssueOrders(const std::vector<ThreadStep>& steps) : steps_(steps) {}

  bool all_safe() { return is_safe_from({}); }

 private:
  // Each set holds the work that is sure to have ended.
  struct State {
    Steps issued = 0;
    std::array<Steps, kThreads> hosts{};
    std::array<Steps, kGpuOfStream.size()> streams{};
    std::array<Steps, kGpuOfStream.size()> pools{};  // the uses of their freed blocks
    std::array<Steps, 32> of_step{};  // at a record or a hand-off; what an allocation may lie over
  };

  bool is_safe_from(const State& state) {
    for (std::size_t id = 0; id < steps_.size(); ++id) {
      if ((state.issued >> id & 1) != 0 || (steps_[id].after & ~state.issued) != 0) continue;
      State next = state;
      if (!issue(id, next) || !is_safe_from(next)) return false;
    }
    return true;
  }

  // The earlier steps of this kind that name the block.
  Steps naming(int block, StepKind kind, const State& state) const {
    Steps found = 0;
    for (std::size_t id = 0; id < steps_.size(); ++id) {
      if (steps_[id].kind == kind && steps_[id].operand == block) found |= 1U << id;
    }
    return found & state.issued;
  }

  bool issue(std::size_t id, State& state) {
    const ThreadStep& step = steps_[id];
    Steps& host = state.hosts[step.thread];
    Steps& stream = step.stream == 0 ? host : state.streams[step.stream];
    bool safe = true;
    if (step.kind <= StepKind::WaitEvent) stream |= host;
    switch (step.kind) {
      case StepKind::Read:
      case StepKind::Write: {
        Steps rivals = naming(step.operand, StepKind::Write, state);
        if (step.kind == StepKind::Write) rivals |= naming(step.operand, StepKind::Read, state);
        safe = (rivals & ~stream) == 0 && (rivals >> id) == 0;
        if (step.operand >= kLastingBlocks)
          safe = safe && (state.of_step[step.operand - kLastingBlocks] & ~stream) == 0;
        stream |= 1U << id;
        break;
      }
      case StepKind::WaitStream: stream |= state.streams[step.operand]; break;
      case StepKind::Record:
      case StepKind::HandOff: state.of_step[id] = stream; break;
      case StepKind::WaitEvent:
      case StepKind::TakeOver: stream |= state.of_step[step.operand]; break;
      case StepKind::SyncStream: host |= stream; break;
      case StepKind::SyncDevice:
        for (std::size_t s = 1; s < kGpuOfStream.size(); ++s) {
          if (kGpuOfStream[s] == step.operand) host |= state.streams[s];
        }
        break;
      case StepKind::Allocate: state.of_step[id] = state.pools[step.stream]; break;
      case StepKind::Mark: break;
      case StepKind::Free: release(step, state); break;
    }
    state.issued |= 1U << id;
    return safe;
  }

  void release(const ThreadStep& step, State& state) const {
    const int owner = steps_[step.operand - kLastingBlocks].stream;
    Steps pending = naming(step.operand, StepKind::Read, state) & ~state.hosts[step.thread];
    for (const ThreadStep& mark : steps_) {
      if (mark.kind == StepKind::Mark && mark.stream != owner)
        pending &= ~state.streams[mark.stream];
    }
    state.pools[owner] |= pending;
  }

  const std::vector<ThreadStep>& steps_;
};

std::string record_of(const ThreadStep& step, std::size_t id) {
  switch (step.kind) {
    case StepKind::Read:
    case StepKind::Write:
      return fmt::format(R"("work",{},"work{}",{},[["{}",{},0,8]])", id, id, step.stream,
                         step.kind == StepKind::Read ? "r" : "w", step.operand);
    case StepKind::WaitStream:
      return fmt::format(R"("wait_stream",{},"explicit",{},{})", id, step.stream, step.operand);
    case StepKind::Record:
      return fmt::format(R"("record",{},"explicit",{},{})", id, step.stream, id);
    case StepKind::WaitEvent:
      return fmt::format(R"("wait_event",{},"explicit",{},{})", id, step.stream, step.operand);
    case StepKind::SyncStream:
      return fmt::format(R"("sync_stream",{},"explicit",{})", id, step.stream);
    case StepKind::SyncDevice:
      return fmt::format(R"("sync_device",{},"explicit",{})", id, step.operand);
    case StepKind::HandOff: return fmt::format(R"("hand_off",{},{})", id, id);
    case StepKind::TakeOver: return fmt::format(R"("take_over",{},{})", id, step.operand);
    case StepKind::Allocate:
      return fmt::format(R"("allocate",{},{},{},8,"float32","block{}")", id, step.stream,
                         kLastingBlocks + id, id);
    case StepKind::Mark:
      return fmt::format(R"("record_stream",{},{},{},"explicit")", id, step.stream, step.operand);
    case StepKind::Free: return fmt::format(R"("free",{},{})", id, step.operand);
  }
  return {};
}

}  // namespace

RandomThreads random_threads(std::uint64_t seed) {
  const std::vector<ThreadStep> steps = ThreadScript(seed).steps;
  std::string text = R"({"format":"streamproof-recording","version":2,"rank":0,"ranks":1}
["stream",2,"side",0]
["stream",3,"other",1,true]
["stack",99,[]]
["allocate",99,0,0,8,"float32","x"]
["allocate",99,0,1,8,"float32","y"]
)";
  for (std::size_t id = 0; id < steps.size(); ++id) {
    text += fmt::format("[\"site\",{0},\"train.py\",{1},{1},\"\",\"\"]\n[\"stack\",{0},[{0}]]\n",
                        id, id + 1);
    text += fmt::format("[\"thread\",{0},\"worker{0}\"]\n[{1}]\n", steps[id].thread,
                        record_of(steps[id], id));
  }
  return {text + "[\"end\"]\n[\"exit\",0]\n", IssueOrders(steps).all_safe()};
}

}  // namespace streamproof::testing
