// One call of a rank's host thread, with the memory and the communication that it names.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>

#include "model/schedule/dtype.hpp"
#include "model/schedule/ids.hpp"

namespace streamproof {

enum class AccessMode : std::uint8_t {
  Read,
  Write,
  Update,   // reads and writes, and keeps the terms
  Add,      // reads and writes, and adds to the terms
  Inspect,  // what an AssertSum looks at: no access
};

// A range of bytes, never empty.
struct Access {
  BufferId buffer = 0;
  AccessMode mode = AccessMode::Read;
  std::int64_t begin = 0;
  std::int64_t end = 0;

  bool reads() const { return mode != AccessMode::Write && mode != AccessMode::Inspect; }
  bool writes() const { return mode != AccessMode::Read && mode != AccessMode::Inspect; }
  bool overlaps(const Access& other) const {
    return buffer == other.buffer && begin < other.end && other.begin < end;
  }
  auto operator<=>(const Access&) const = default;
};

enum class TransferKind : std::uint8_t {
  AllReduce,
  Broadcast,
  Reduce,
  ReduceScatter,
  AllGather,
  AllToAll,
  Barrier,
  Gather,
  Scatter,
  Other,  // only in recordings and traces
  Send,
  Recv,
};

std::string_view to_string(TransferKind kind);  // as a spec spells it: `all_reduce`
std::optional<TransferKind> parse_transfer_kind(std::string_view text);

// One collective, send or receive. A batch is one Call with several.
struct Transfer {
  static constexpr std::int64_t kAnyCount = -1;  // unknown, or free to differ between ranks

  TransferKind kind = TransferKind::AllReduce;
  std::optional<DType> dtype;  // none for a barrier, or where it is unknown
  GroupId group = 0;
  RankId peer = kNone;  // the root, or the other end of a send or receive
  NameId tag = kNone;
  std::int64_t count = 0;  // elements of the larger of input and output
  CallId call = 0;
  StatementId statement = 0;  // in a batch, the member's own
  // Into Program::accesses, or kNone. In place, both name one Update. A broadcast root, a reduce
  // non-root and a sender have only an input; the other broadcast ranks and a receiver only an
  // output.
  std::uint32_t input = kNone;
  std::uint32_t output = kNone;

  bool point_to_point() const { return kind == TransferKind::Send || kind == TransferKind::Recv; }
  bool operator==(const Transfer&) const = default;
};

enum class CallKind : std::uint8_t {
  // Work: it runs on `stream`, which is kHostStream for the host's own.
  Kernel,         // any accesses; Write and Add leave a term called `name`
  Copy,           // a Read and a Write of as many elements, or nothing
  Accumulate,     // a Read and an Add of as many elements, or nothing
  Zero,           // a Write, or nothing
  Item,           // a Read, or nothing
  Communication,  // `count` transfers from `operand`, all on one group

  Record,      // `stream` records the event `operand`
  WaitStream,  // `stream` waits for the stream `operand`
  WaitEvent,   // `stream` waits for the event `operand`, which is kNone if never recorded
  StreamSync,  // the host waits for `stream`
  EventSync,   // the host waits for the event `operand`, which is kNone if never recorded
  DeviceSync,  // the host waits for every stream
  Query,       // the host asks about the event `operand`, and never blocks; see `ready`

  Allocate,      // `stream` allocates and owns the buffer `operand`
  RecordStream,  // the buffer `operand` is marked as used by `stream`
  Free,          // the last reference to the buffer `operand` goes; see `held`
  Release,       // the last handle lets go of the buffer `operand`, which was freed while held

  AssertSum,  // an Inspect, or nothing; Program::sums[operand] says what it must hold
  Abort,      // an `assert` failed with the message `name`; the rank's last call
};

struct Call {
  CallKind kind = CallKind::Kernel;
  // A wait or record that is part of another operation: of an asynchronous collective, an `item`,
  // a blocking copy, a barrier or a polling loop.
  bool implicit : 1 = false;
  // A recorded host wait that is there for another purpose, such as a timer or reading a value.
  bool incidental : 1 = false;
  bool ready : 1 = false;   // Query: the answer was True, which orders the host after the record
  bool held : 1 = false;    // Free: an unwaited handle keeps the block until a Release
  bool opaque : 1 = false;  // work that may touch memory beyond its accesses
  bool batch : 1 = false;   // Communication: written as a batch, even if of one
  StreamId stream = kHostStream;  // kHostStream too where the kind names no stream
  StatementId statement = 0;
  FrameId frame = kNone;
  NameId name = 0;     // `backward2`, `copy_`, `all_reduce`, `batch`, `wait_stream`
  NameId pattern = 0;  // the name before any f-string was filled in: `backward{b}`
  std::uint32_t operand = 0;
  std::uint32_t count = 0;
  std::uint32_t first_access = 0;  // its accesses end where those of the next call begin
  Nanoseconds duration = 0;        // of work

  bool is_work() const { return kind <= CallKind::Communication; }
  bool is_wait() const { return kind >= CallKind::WaitStream && kind <= CallKind::DeviceSync; }
  bool releases() const { return kind == CallKind::Release || (kind == CallKind::Free && !held); }
  bool operator==(const Call&) const = default;
};

}  // namespace streamproof
