#include "traces/recording/rank.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include <fmt/core.h>

#include "model/schedule/transfer_rules.hpp"
#include "traces/empty_program.hpp"
#include "traces/recording/ranges.hpp"

namespace streamproof::traces {
namespace {

constexpr std::int64_t kMaxBlockBytes = std::int64_t{1} << 48;
constexpr Nanoseconds kNominalDuration = 10'000;

// What the file has declared, by the file's own numbers.
template <class Value>
class Declared {
 public:
  Declared(const RecordingLines& lines, std::string_view what) : lines_(&lines), what_(what) {}

  Value& add(std::int64_t number) {
    const auto [entry, is_new] = values_.try_emplace(number);
    if (!is_new) lines_->fail(fmt::format("{} {} is declared twice", what_, number));
    return entry->second;
  }
  Value& add(RecordFields& fields) { return add(fields.integer(what_, 0, INT64_MAX)); }

  Value& take(RecordFields& fields) {
    const std::int64_t number = fields.integer(what_, 0, INT64_MAX);
    const auto found = values_.find(number);
    if (found == values_.end()) lines_->fail(fmt::format("{} {} is not declared", what_, number));
    return found->second;
  }

  std::size_t size() const { return values_.size(); }

 private:
  const RecordingLines* lines_;
  std::string_view what_;
  std::unordered_map<std::int64_t, Value> values_;
};

struct RecordedStack {
  StatementId statement = 0;
  FrameId frame = kNone;
};

struct RecordedBlock {
  BufferId buffer = 0;
  bool freed = false;
};

class RankReader {
 public:
  RankReader(RecordingLines& lines, RankId rank, RecordingTables& tables)
      : lines_(lines), tables_(tables), symbols_(*tables.symbols), rank_(rank) {
    program_ = empty_program(symbols_);
    streams_.add(kHostStream) = kHostStream;
    streams_.add(kDefaultStream) = kDefaultStream;
  }

  RecordedRank read() {
    while (lines_.next()) {
      RecordFields fields = lines_.record();
      read_record(fields.text("a record's kind"), fields);
      check_limits();
    }
    if (!split_strided(program_, strided_)) {
      result_.caveats.push_back({fmt::format(
          "a view of more than {} separate runs counts as the whole range around them, which may "
          "raise a false alarm",
          kMaxRunsInView)});
    }
    settle_kinds(program_, symbols_);
    return std::move(result_);
  }

 private:
  void read_record(std::string_view kind, RecordFields& fields) {
    if (result_.exit_code || (result_.ended && kind != "exit")) {
      lines_.fail("a record follows the end of the recording");
    }
    if (kind == "work") return read_work(fields);
    if (kind == "allocate") return read_allocate(fields);
    if (kind == "free") return read_free(fields);
    if (kind == "record_stream") return read_record_stream(fields);
    if (kind == "communicate") return read_communicate(fields);
    if (kind == "query") return read_query(fields);
    if (kind == "site") return read_site(fields);
    if (kind == "stack") return read_stack(fields);
    if (kind == "stream") return read_stream(fields);
    if (kind == "group") return read_group(fields);
    if (kind == "caveat") {
      std::string text(fields.text("a caveat"));
      result_.caveats.push_back({std::move(text), fields.flag("whether it forbids `safe`")});
    } else if (kind == "end") {
      result_.ended = true;
    } else if (kind == "exit") {
      result_.exit_code = fields.integer("the exit code", 0, INT32_MAX);
    } else {
      read_ordering(kind, fields);
    }
  }

  void check_limits() const {
    const Limits& limits = tables_.limits;
    if (tables_.kept_calls + program_.calls.size() > limits.operations.value) {
      limits.operations.refuse(lines_.where());
    }
    constexpr std::size_t kBytesPerEntry = 64;
    const std::size_t entries = sites_.size() + stacks_.size() + program_.frames.size() +
                                program_.transfers.size() + program_.groups.size() +
                                strided_.size() + result_.caveats.size();
    const std::size_t bytes = symbols_.name_bytes() + entries * kBytesPerEntry +
                              program_.accesses.size() * sizeof(Access);
    if (bytes > limits.memory_bytes.value || program_.accesses.size() > INT32_MAX) {
      limits.memory_bytes.refuse(lines_.where());
    }
  }

  NameId name(RecordFields& fields, std::string_view what) {
    return symbols_.intern(fields.text(what));
  }

  StatementId intern(const Statement& s) {
    const auto [entry, is_new] =
        tables_.sites.try_emplace({s.file, s.line, s.end_line, s.function, s.text});
    if (is_new) entry->second = symbols_.add(s);
    return entry->second;
  }

  void read_site(RecordFields& fields) {
    StatementId& site = sites_.add(fields);
    Statement statement;
    statement.file = name(fields, "the file");
    statement.line = fields.integer("the line", 0, INT32_MAX);
    statement.end_line = fields.integer("the last line", statement.line, INT32_MAX);
    statement.function = name(fields, "the function");
    statement.text = name(fields, "the source line");
    site = intern(statement);
  }

  void read_stack(RecordFields& fields) {
    RecordedStack& stack = stacks_.add(fields);
    std::vector<StatementId> sites;  // the innermost first
    for (RecordFields list = fields.list("the sites"); !list.empty();) {
      sites.push_back(sites_.take(list));
    }
    if (sites.size() > tables_.limits.call_depth.value) {
      tables_.limits.call_depth.refuse(lines_.where());
    }
    stack.statement = sites.empty() ? intern({}) : sites.front();
    for (std::size_t outer = sites.size(); outer-- > 1;) {
      NameId entered = symbols_.statement(sites[outer - 1]).function;
      if (entered == 0) entered = symbols_.intern("<module>");
      const auto [entry, is_new] = frames_.try_emplace(
          {stack.frame, sites[outer], entered}, static_cast<FrameId>(program_.frames.size()));
      if (is_new) {
        program_.frames.push_back({Frame::Kind::Function, stack.frame, sites[outer], entered});
      }
      stack.frame = entry->second;
    }
  }

  void read_stream(RecordFields& fields) {
    if (program_.streams.size() >
        std::min(tables_.limits.streams.value, std::uint64_t{UINT16_MAX - 1})) {
      tables_.limits.streams.refuse(lines_.where());
    }
    streams_.add(fields) = static_cast<StreamId>(program_.streams.size());
    program_.streams.push_back({name(fields, "the stream's name")});
  }

  void read_group(RecordFields& fields) {
    groups_.add(fields) = static_cast<GroupId>(program_.groups.size());
    const NameId group_name = name(fields, "the group's name");
    std::string key(fields.text("the group's key"));
    std::vector<RankId> members;
    for (RecordFields list = fields.list("the members"); !list.empty();) {
      members.push_back(list.integer("a member", 0, tables_.ranks - 1));
    }
    std::vector<RankId>& sorted = sorted_members_.emplace_back(members);
    std::sort(sorted.begin(), sorted.end());
    if (std::adjacent_find(sorted.begin(), sorted.end()) != sorted.end() ||
        !std::binary_search(sorted.begin(), sorted.end(), rank_)) {
      lines_.fail("a group must hold this rank, and no rank twice");
    }
    program_.groups.push_back({group_name, static_cast<std::uint32_t>(members.size())});
    const auto [entry, is_new] = tables_.communicator_ids.try_emplace(
        {std::move(key), members}, static_cast<CommunicatorId>(tables_.communicators.size()));
    if (is_new) tables_.communicators.push_back({group_name, std::move(members)});
    if (!communicators_.insert(entry->second).second) {
      lines_.fail("two groups have the same key and members");
    }
    result_.communicators.push_back(entry->second);
  }

  // The reference lasts until the next call is added.
  Call& add_call(CallKind kind, RecordFields& fields, std::string_view call_name) {
    const RecordedStack& stack = stacks_.take(fields);
    Call& call = program_.calls.emplace_back();
    call.kind = kind;
    call.statement = stack.statement;
    call.frame = stack.frame;
    call.name = call.pattern = symbols_.intern(call_name);
    call.first_access = static_cast<std::uint32_t>(program_.accesses.size());
    if (call.is_work()) call.duration = kNominalDuration;
    return call;
  }

  StreamId device_stream(RecordFields& fields) {
    const StreamId stream = streams_.take(fields);
    if (stream == kHostStream) lines_.fail("the host is not allowed here, only a stream");
    return stream;
  }

  EventId event_or_none(RecordFields& fields) {
    return fields.skip_null() ? kNone : events_.take(fields);
  }

  void read_allocate(RecordFields& fields) {
    Call& call = add_call(CallKind::Allocate, fields, "empty");
    call.stream = streams_.take(fields);
    call.operand = blocks_.add(fields).buffer = static_cast<BufferId>(program_.buffers.size());
    Buffer& buffer = program_.buffers.emplace_back();
    buffer.bytes = fields.integer("the block's size", 1, kMaxBlockBytes);
    buffer.dtype = parse_dtype(fields.text("the dtype")).value_or(DType::U8);
    if (buffer.bytes % element_bytes(buffer.dtype) != 0) buffer.dtype = DType::U8;
    buffer.name = name(fields, "the block's name");
    buffer.pinned = call.stream == kHostStream;
    buffer.allocation = static_cast<CallId>(program_.calls.size() - 1);
  }

  RecordedBlock& live_block(RecordFields& fields) {
    RecordedBlock& block = blocks_.take(fields);
    if (block.freed) lines_.fail("the block has been freed already");
    return block;
  }

  void read_free(RecordFields& fields) {
    Call& call = add_call(CallKind::Free, fields, "free");
    RecordedBlock& block = live_block(fields);
    block.freed = true;
    call.operand = block.buffer;
  }

  void read_record_stream(RecordFields& fields) {
    Call& call = add_call(CallKind::RecordStream, fields, "record_stream");
    call.stream = device_stream(fields);
    call.operand = live_block(fields).buffer;
  }

  // Adds the hull of a view, and returns its runs if it has several.
  std::optional<StridedAccess> read_access(RecordFields fields) {
    const std::string_view mode = fields.text("an access's mode");
    if (mode != "r" && mode != "w" && mode != "u") lines_.fail("an access's mode is r, w or u");
    Access hull{blocks_.take(fields).buffer};
    hull.mode = mode == "r"   ? AccessMode::Read
                : mode == "w" ? AccessMode::Write
                              : AccessMode::Update;
    const std::int64_t bytes = program_.buffers[hull.buffer].bytes;
    hull.begin = fields.integer("the first byte", 0, bytes - 1);
    StridedAccess view{static_cast<std::uint32_t>(program_.accesses.size()),
                       fields.integer("the length", 1, bytes - hull.begin)};
    hull.end = hull.begin + view.length;
    while (!fields.empty()) {
      const std::int64_t count = fields.integer("a view's count", 2, kMaxBlockBytes);
      const std::int64_t stride = fields.integer("a view's stride", 1, kMaxBlockBytes);
      if (count - 1 > (bytes - hull.end) / stride) lines_.fail("the view leaves its block");
      hull.end += (count - 1) * stride;
      view.repeats.push_back({count, stride});
    }
    program_.accesses.push_back(hull);
    if (view.repeats.empty()) return std::nullopt;
    return view;
  }

  void read_work(RecordFields& fields) {
    Call& call = add_call(CallKind::Kernel, fields, "");
    call.name = call.pattern = name(fields, "the work's name");
    call.stream = streams_.take(fields);
    for (RecordFields list = fields.list("the accesses"); !list.empty();) {
      if (auto view = read_access(list.list("an access"))) strided_.push_back(std::move(*view));
      if (call.stream == kHostStream && !program_.buffers[program_.accesses.back().buffer].pinned) {
        lines_.fail("the host cannot touch device memory");
      }
    }
  }

  // A transfer names its input or output only where that is one range.
  void read_operands(Transfer& transfer, RecordFields list) {
    std::size_t inputs = 0;
    std::size_t outputs = 0;
    while (!list.empty()) {
      const auto index = static_cast<std::uint32_t>(program_.accesses.size());
      read_access(list.list("an access"));
      if (program_.accesses.back().reads()) transfer.input = ++inputs == 1 ? index : kNone;
      if (program_.accesses.back().writes()) transfer.output = ++outputs == 1 ? index : kNone;
    }
  }

  Transfer read_transfer(RecordFields fields, GroupId group) {
    Transfer transfer;
    transfer.group = group;
    const std::string_view kind = fields.text("a transfer's kind");
    const std::optional<TransferKind> known = parse_transfer_kind(kind);
    if (!known) lines_.fail(fmt::format("`{}` is no kind of communication", kind));
    transfer.kind = *known;
    if (!fields.skip_null()) transfer.dtype = parse_dtype(fields.text("the dtype"));
    transfer.count =
        fields.skip_null() ? Transfer::kAnyCount : fields.integer("the count", 0, kMaxBlockBytes);
    if (names_peer(transfer.kind)) {
      transfer.peer = fields.integer("the root or peer", 0, tables_.ranks - 1);
      const std::vector<RankId>& members = sorted_members_[group];
      if (!std::binary_search(members.begin(), members.end(), transfer.peer)) {
        lines_.fail(fmt::format("rank {} is not in the group", transfer.peer));
      }
    } else if (!fields.skip_null()) {
      lines_.fail(fmt::format("`{}` has no root or peer", kind));
    }
    read_operands(transfer, fields.list("the accesses"));
    return transfer;
  }

  void read_communicate(RecordFields& fields) {
    Call& call = add_call(CallKind::Communication, fields, "batch");
    call.stream = device_stream(fields);
    call.operand = static_cast<TransferId>(program_.transfers.size());
    const GroupId group = groups_.take(fields);
    RecordFields list = fields.list("the transfers");
    call.batch = list.size() > 1;
    while (!list.empty()) {
      Transfer transfer = read_transfer(list.list("a transfer"), group);
      if (is_dropped(transfer)) continue;
      transfer.call = static_cast<CallId>(program_.calls.size() - 1);
      transfer.statement = call.statement;
      program_.transfers.push_back(transfer);
      ++call.count;
      if (!call.batch) call.name = call.pattern = symbols_.intern(to_string(transfer.kind));
    }
    if (call.count > 0) return;
    program_.accesses.resize(call.first_access);
    program_.calls.pop_back();
  }

  void read_query(RecordFields& fields) {
    Call& call = add_call(CallKind::Query, fields, "query");
    call.operand = events_.take(fields);
    call.ready = fields.flag("the answer");
  }

  Call& add_ordering(CallKind kind, RecordFields& fields, std::string_view call_name) {
    Call& call = add_call(kind, fields, call_name);
    const std::string_view role = fields.text("the role");
    if (role != "explicit" && role != "implicit" && role != "timer" && role != "blocking") {
      lines_.fail("the role is explicit, implicit, timer or blocking");
    }
    call.implicit = role == "implicit" || role == "blocking";
    call.incidental = role == "timer" || role == "blocking";
    if (call.incidental && (kind < CallKind::StreamSync || kind > CallKind::DeviceSync)) {
      lines_.fail("only the host's waits can be `timer` or `blocking`");
    }
    return call;
  }

  void read_ordering(std::string_view kind, RecordFields& fields) {
    if (kind == "record") {
      Call& call = add_ordering(CallKind::Record, fields, kind);
      call.stream = device_stream(fields);
      call.operand = static_cast<EventId>(events_.size());
      events_.add(fields) = call.operand;
    } else if (kind == "wait_stream") {
      Call& call = add_ordering(CallKind::WaitStream, fields, kind);
      call.stream = device_stream(fields);
      call.operand = device_stream(fields);
    } else if (kind == "wait_event") {
      Call& call = add_ordering(CallKind::WaitEvent, fields, kind);
      call.stream = device_stream(fields);
      call.operand = event_or_none(fields);
    } else if (kind == "sync_stream") {
      Call& call = add_ordering(CallKind::StreamSync, fields, "synchronize");
      call.stream = device_stream(fields);
    } else if (kind == "sync_event") {
      Call& call = add_ordering(CallKind::EventSync, fields, "synchronize");
      call.operand = event_or_none(fields);
    } else if (kind == "sync_device") {
      add_ordering(CallKind::DeviceSync, fields, "synchronize");
    } else {
      lines_.fail(fmt::format("`{}` is no kind of record", kind));
    }
  }

  RecordingLines& lines_;
  RecordingTables& tables_;
  Symbols& symbols_;
  RankId rank_;
  RecordedRank result_;
  Program& program_ = result_.program;
  Declared<StatementId> sites_{lines_, "site"};
  Declared<RecordedStack> stacks_{lines_, "stack"};
  Declared<StreamId> streams_{lines_, "stream"};
  Declared<GroupId> groups_{lines_, "group"};
  Declared<RecordedBlock> blocks_{lines_, "block"};
  Declared<EventId> events_{lines_, "event"};
  std::map<std::tuple<FrameId, StatementId, NameId>, FrameId> frames_;
  std::vector<std::vector<RankId>> sorted_members_;  // of each group
  std::unordered_set<CommunicatorId> communicators_;
  std::vector<StridedAccess> strided_;
};

}  // namespace

RecordedRank read_recorded_rank(RecordingLines& lines, RankId rank, RecordingTables& tables) {
  return RankReader(lines, rank, tables).read();
}

}  // namespace streamproof::traces
