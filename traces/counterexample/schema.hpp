// The fields of a counterexample file, stated once for the writer and the reader. Files outlive
// releases: never rename a key or a word below, and raise the version if an old reader would
// misread something new.
//
// An `Io` has these members. Each leaves out, or takes as given, the value in brackets.
//
//   number(key, integer)  [0]         index(key, id)        [kNone]
//   flag(key, bool)       [false]     text(key, string)     [empty]
//   name(key, NameId)     [empty]     optional_name(...)    [kNone]
//   word(key, enum, words)            statement(key, StatementId)
//   list(key, vector)     [empty]     optional(key, optional struct)  [none]
#pragma once

#include <array>
#include <string_view>
#include <type_traits>

#include "model/counterexample.hpp"

namespace streamproof::traces {

inline constexpr std::string_view kCounterexampleFormat = "streamproof-counterexample";
inline constexpr std::uint64_t kCounterexampleVersion = 2;

// The oldest that can hold the schedule. Version 1 has neither threads nor devices.
inline std::uint64_t counterexample_version(const Schedule& schedule) {
  for (const auto& program : schedule.programs) {
    for (const Stream& stream : program->streams) {
      if (stream.host != 0 || stream.owner != 0) return 2;
    }
  }
  return 1;
}

template <class Io>
class CounterexampleSchema {
  template <class T>
  using Ref = std::conditional_t<Io::kReads, T&, const T&>;
  template <std::size_t N>
  using Words = std::array<std::string_view, N>;  // in the order of an enum

  static constexpr Words<14> kDTypes{"f32", "f16", "bf16", "f64",    "i32",    "i64", "u8",
                                     "i8",  "i16", "bool", "f8e4m3", "f8e5m2", "c64", "c128"};
  static constexpr Words<5> kModes{"read", "write", "update", "add", "inspect"};
  static constexpr Words<12> kTransferKinds{"all_reduce", "broadcast",  "reduce",  "reduce_scatter",
                                            "all_gather", "all_to_all", "barrier", "gather",
                                            "scatter",    "other",      "send",    "recv"};
  static constexpr Words<20> kCallKinds{
      "kernel",        "copy",        "accumulate",  "zero",       "item",
      "communication", "record",      "wait_stream", "wait_event", "stream_sync",
      "event_sync",    "device_sync", "query",       "allocate",   "record_stream",
      "free",          "release",     "assert_sum",  "abort",      "nop"};
  static_assert(kCallKinds.size() == static_cast<std::size_t>(CallKind::Nop) + 1);

 public:
  // All but the schedule and the statements, which the file holds beside these.
  static void map(Io& io, Ref<Counterexample> x) {
    io.text("input", x.input);
    io.list("set", x.settings);
    io.object("finding", x.finding);
    io.optional("invert", x.invert);
    io.list("witness", x.witness);
  }

  static void map(Io& io, Ref<spec::Setting> x) {
    io.text("name", x.name);
    io.text("value", x.value);
  }

  static void map(Io& io, Ref<Inversion> x) {
    io.index("rank", x.rank);
    io.index("earlier", x.earlier);
    io.index("later", x.later);
  }

  static void map(Io& io, Ref<Step> x) {
    io.index("rank", x.rank);
    io.index("call", x.call);
    io.word("part", x.part, Words<3>{"whole", "start", "end"});
  }

  static void map(Io& io, Ref<Finding> x) {
    io.word("kind", x.kind, kFindingKindNames);
    io.list("ops", x.ops);
    io.index("rank", x.rank);
    io.number("rank_count", x.rank_count);
    io.number("count", x.count);
    io.optional("range", x.range);
    io.index("free", x.free);
    io.index("reused_by", x.reused_by);
    io.optional("hang", x.hang);
    io.text("detail", x.detail);
    io.number("cause", x.cause);
  }

  static void map(Io& io, Ref<Operation> x) {
    io.index("rank", x.rank);
    io.index("call", x.call);
    io.index("transfer", x.transfer);
  }

  static void map(Io& io, Ref<MemoryRange> x) {
    io.index("buffer", x.buffer);
    io.number("begin", x.begin);
    io.number("end", x.end);
  }

  static void map(Io& io, Ref<Hang> x) {
    io.flag("certain", x.certain);
    io.index("communicator", x.communicator);
    io.number("matched", x.matched);
    io.list("issued", x.issued);
    io.list("cycle", x.cycle);
    io.list("hosts", x.hosts);
  }

  static void map(Io& io, Ref<RankBehaviour> x) {
    io.list("ranks", x.ranks);
    io.index("call", x.call);
    io.index("transfer", x.transfer);
  }

  static void map(Io& io, Ref<CycleLink> x) {
    io.object("blocked", x.blocked);
    io.object("awaited", x.awaited);
  }

  static void map(Io& io, Ref<Statement> x) {
    io.name("file", x.file);
    io.number("line", x.line);
    io.number("column", x.column);
    io.number("end_line", x.end_line);
    io.name("text", x.text);
    io.name("function", x.function);
  }

  static void map(Io& io, Ref<Schedule> x) {
    io.text("name", x.name);
    io.word("origin", x.origin, Words<4>{"spec", "recording", "profile", "dump"});
    io.number("launch_ns", x.launch);
    io.list("caveats", x.caveats);
    io.list("communicators", x.communicators);
    io.list("ranks", x.ranks);
    io.list("programs", x.programs);
    io.list("measured", x.measured);
  }

  static void map(Io& io, Ref<Caveat> x) {
    io.text("text", x.text);
    io.flag("forbids_safe", x.forbids_safe);
  }

  static void map(Io& io, Ref<Communicator> x) {
    io.name("name", x.name);
    io.list("members", x.members);
  }

  static void map(Io& io, Ref<Rank> x) {
    io.index("program", x.program);
    io.list("communicators", x.communicators);
    io.flag("absent", x.absent);
    io.list("earlier_collectives", x.earlier_collectives);
    io.flag("cut_off", x.cut_off);
  }

  static void map(Io& io, Ref<Measurement> x) {
    io.number("begin_ns", x.begin);
    io.number("end_ns", x.end);
    io.number("communication_ns", x.communication);
    io.number("overlapped_ns", x.overlapped);
    io.list("latencies_ns", x.latencies);
    io.list("eager", x.eager);
  }

  static void map(Io& io, Ref<Program> x) {
    io.list("choices", x.choices);
    io.list("streams", x.streams);
    io.list("buffers", x.buffers);
    io.list("groups", x.groups);
    io.list("calls", x.calls);
    io.list("accesses", x.accesses);
    io.list("transfers", x.transfers);
    io.list("frames", x.frames);
    io.list("sums", x.sums);
    io.names("sum_names", x.sum_names);
    io.list("delays_ns", x.delays);
    if constexpr (Io::kReads) {
      // The file tells the hosts and the first default stream by their places.
      for (std::size_t s = 0; s < x.streams.size(); ++s) {
        if (s > 1 && x.streams[s].host != s) continue;
        if (x.streams[s].kind == Stream::Kind::Blocking) break;  // which the verifier refuses
        x.streams[s].kind = s == 1 ? Stream::Kind::Default : Stream::Kind::Host;
      }
      for (const Call& call : x.calls) x.events += call.kind == CallKind::Record ? 1 : 0;
    }
  }

  static void map(Io& io, Ref<Choice> x) {
    io.word("kind", x.kind, Words<3>{"choose", "shuffle", "query"});
    io.flag("shared", x.shared);
    io.statement("statement", x.statement);
    io.index("frame", x.frame);
    io.index("outcome", x.outcome);
    io.number("outcomes", x.outcomes);
    io.name("text", x.text);
  }

  static void map(Io& io, Ref<Stream> x) {
    io.name("name", x.name);
    bool blocking = x.kind == Stream::Kind::Blocking;
    io.flag("blocking", blocking);
    bool is_default = x.kind == Stream::Kind::Default && x.owner != 0;
    io.flag("default", is_default);
    io.number("device", x.owner);
    io.number("host", x.host);
    io.name("thread", x.thread);
    StreamId original = x.host == 0 ? 0 : x.original;
    io.number("original", original);
    if constexpr (Io::kReads) {
      x.kind = blocking ? Stream::Kind::Blocking : is_default ? Stream::Kind::Default : x.kind;
      x.original = x.host == 0 ? kNoStream : original;
    }
  }

  static void map(Io& io, Ref<Buffer> x) {
    io.name("name", x.name);
    io.index("copy", x.copy);
    io.number("bytes", x.bytes);
    io.word("dtype", x.dtype, kDTypes);
    io.flag("pinned", x.pinned);
    io.index("allocation", x.allocation);
  }

  static void map(Io& io, Ref<Group> x) {
    io.name("name", x.name);
    io.number("size", x.size);
    io.index("parent", x.parent);
    io.index("peer", x.peer);
  }

  static void map(Io& io, Ref<Call> x) {
    io.word("kind", x.kind, kCallKinds);
    io.name("name", x.name);
    io.name("pattern", x.pattern);
    io.number("stream", x.stream);
    io.statement("statement", x.statement);
    io.index("frame", x.frame);
    io.number("operand", Call::raw_operand(x));
    io.number("count", x.transfer_count);
    io.number("first_access", x.first_access);
    io.number("duration_ns", x.duration);
    // A bit-field cannot be handed over by reference.
    std::array<bool, 6> bits{x.implicit, x.incidental, x.ready, x.held, x.opaque, x.batch};
    constexpr Words<6> kKeys{"implicit", "incidental", "ready", "held", "opaque", "batch"};
    for (std::size_t i = 0; i < bits.size(); ++i) io.flag(kKeys[i], bits[i]);
    if constexpr (Io::kReads) {
      x.implicit = bits[0];
      x.incidental = bits[1];
      x.ready = bits[2];
      x.held = bits[3];
      x.opaque = bits[4];
      x.batch = bits[5];
    }
  }

  static void map(Io& io, Ref<Access> x) {
    io.index("buffer", x.buffer);
    io.word("mode", x.mode, kModes);
    io.number("begin", x.begin);
    io.number("end", x.end);
  }

  static void map(Io& io, Ref<Transfer> x) {
    io.word("kind", x.kind, kTransferKinds);
    io.word("dtype", x.dtype, kDTypes);
    io.index("group", x.group);
    io.index("peer", x.peer);
    io.optional_name("tag", x.tag);
    io.optional_name("reduction", x.reduction);
    io.number("count", x.count);
    io.index("call", x.call);
    io.statement("statement", x.statement);
    io.index("input", x.input);
    io.index("output", x.output);
  }

  static void map(Io& io, Ref<Frame> x) {
    io.word("kind", x.kind, Words<3>{"function", "loop", "text_loop"});
    io.index("parent", x.parent);
    io.statement("statement", x.statement);
    io.name("name", x.name);
    if (x.kind != Frame::Kind::TextLoop) return io.number("value", x.value);
    auto text = static_cast<NameId>(x.value);
    io.name("text", text);
    if constexpr (Io::kReads) x.value = text;
  }

  static void map(Io& io, Ref<SumAssertion> x) {
    io.index("group", x.group);
    io.number("first_name", x.first_name);
    io.number("name_count", x.name_count);
  }
};

}  // namespace streamproof::traces
