#include "tests/helpers/random_spec.hpp"

#include <utility>

#include "tests/helpers/spec_writer.hpp"

namespace streamproof::testing {
namespace {

using std::to_string;

constexpr int kElements = 8;
constexpr int kDeepest = 5;
constexpr int kMostTurns = 6;

}  // namespace

std::string random_spec(std::uint64_t seed, const RandomSpecOptions& options) {
  return SpecWriter(seed, options).write();
}

SpecWriter::SpecWriter(std::uint64_t seed, const RandomSpecOptions& options)
    : random_(scramble(seed)), use_(options) {
  ranks_ = use_.min_ranks + below(use_.max_ranks - use_.min_ranks + 1);
  for (bool* feature : {&use_.blocking_streams, &use_.events, &use_.ranges, &use_.loops,
                        &use_.host_memory, &use_.allocator, &use_.collectives, &use_.handles,
                        &use_.communicators, &use_.point_to_point, &use_.batches,
                        &use_.rank_branches, &use_.hangs, &use_.assertions, &use_.sums}) {
    *feature = chance(55) && *feature;
  }
  use_.point_to_point = use_.point_to_point && ranks_ > 1;
  use_.hangs = use_.hangs && ranks_ > 1;
  constexpr int kSloppiness[] = {0, 5, 15, 15, 30, 60};
  sloppiness_ = kSloppiness[below(6)];
  steps_left_ = use_.size - below(use_.size / 2 + 1);
  streams_ = {"default", "s0", "s1"};
  if (chance(40)) streams_.emplace_back("s2");
}

std::string SpecWriter::write() {
  text_ = "ranks: " + to_string(ranks_) + "\nstreams:\n";
  for (std::size_t i = 1; i < streams_.size(); ++i) {
    const bool blocking = use_.blocking_streams && chance(60);
    text_ += "  " + streams_[i] + (blocking ? ": {blocking: true}\n" : ": {blocking: false}\n");
  }
  if (use_.communicators) text_ += "groups:\n  second: 0\n  halves: rank // 2\n  solo: rank\n";
  text_ += "buffers:\n  a: 8\n  b: 8\n  c: 8\n  low: {size: 8, dtype: f16}\n";
  if (use_.sums) text_ += "  piece: 2\n";
  if (use_.host_memory) text_ += "  pin: {size: 8, memory: pinned}\n";
  text_ += "program:\n";
  if (use_.events || use_.queries) {
    line({"e0 = Event()"});
    line({"e1 = Event()"});
  }
  if (use_.rank_branches) scope_.indices.emplace_back("rank");
  if (use_.loops && chance(50)) define_function();
  do {
    step();
  } while (steps_left_ > 0);
  return text_;
}

std::string SpecWriter::join(const Words& words) {
  std::string text;
  for (const std::string& word : words) text += word;
  return text;
}

void SpecWriter::line(const Words& words) {
  text_ += std::string(4 * scope_.indent - 2, ' ') + "- " + join(words) + "\n";
}

void SpecWriter::nest(const Words& header, const Body& body) {
  line({join(header), ":"});
  const Scope outer = scope_;
  const std::size_t blocks = blocks_.size();
  ++scope_.indent;
  body();
  scope_ = outer;
  if (header.front() != "with ") blocks_.resize(blocks);  // their `empty` may not have run
}

void SpecWriter::maybe_on_stream(const Body& body) {
  if (chance(50)) return body();
  nest({"with ", stream()}, body);
}

bool SpecWriter::afford_choice(int bits) {
  if (bits * scope_.turns > use_.choice_bits) return false;
  use_.choice_bits -= bits * scope_.turns;
  return true;
}

std::string SpecWriter::index() {
  return scope_.indices.empty() ? to_string(below(4)) : pick(scope_.indices);
}

std::string SpecWriter::stream() {
  if (scope_.indices.empty() || chance(60)) return pick(streams_);
  return join({"[", pick(streams_), ", ", pick(streams_), "][", index(), " % 2]"});
}

std::string SpecWriter::buffer() {
  if (!blocks_.empty() && chance(60)) {
    const Block& block = blocks_[random_.below(blocks_.size())];
    if (!block.freed || (slip() && chance(50))) return block.name;
  }
  return pick({"a", "a", "b", "c"});
}

std::string SpecWriter::other_buffer(const std::string& taken) {
  std::string other = buffer();
  while (other == taken) other = buffer();
  return other;
}

std::string SpecWriter::view(const std::string& whole, int length) {
  if (length == kElements) return whole;
  if (use_.ranges && length <= 4 && !scope_.indices.empty() && chance(50)) {
    const std::string start = length <= 2 && chance(50) ? "2*" + index() : index();
    return join({whole, "[", start, ":", start, "+", to_string(length), "]"});
  }
  const int start = use_.ranges ? below(kElements - length + 1) : 0;
  return join({whole, "[", to_string(start), ":", to_string(start + length), "]"});
}

std::string SpecWriter::any_view() {
  const std::string whole = chance(10) ? "low" : buffer();
  return view(whole, use_.ranges ? below(kElements + 1) : kElements);
}

std::string SpecWriter::condition() {
  return join({index(), pick({" == ", " != ", " % 2 == ", " > "}), to_string(below(2))});
}

void SpecWriter::steps(int most) {
  int count = 1 + below(most);
  do {
    step();
  } while (--count > 0 && steps_left_ > 0);
}

void SpecWriter::step() {
  --steps_left_;
  const bool nests = scope_.indent < kDeepest && steps_left_ > 0;
  const bool talks = !scope_.divergent || (use_.hangs && chance(15));
  const bool reduces = talks && use_.collectives;
  const std::pair<int, void (SpecWriter::*)()> menu[] = {
      {16, &SpecWriter::kernel},
      {5, &SpecWriter::elementwise},
      {3 + sloppiness_ / 6, &SpecWriter::stray_sync},
      {nests ? 24 : 0, &SpecWriter::fork},
      {use_.host_memory ? 8 : 0, &SpecWriter::host_work},
      {nests && use_.loops && 2 * scope_.turns <= kMostTurns ? 10 : 0, &SpecWriter::loop},
      {functions_.empty() ? 0 : 14, &SpecWriter::call_function},
      {use_.allocator ? 14 : 0, &SpecWriter::allocate},
      {blocks_.empty() ? 0 : 18, &SpecWriter::release},
      {use_.assertions ? 2 : 0, &SpecWriter::assertion},
      {reduces ? 14 : 0, &SpecWriter::collective},
      {talks && use_.point_to_point ? 8 : 0, &SpecWriter::exchange},
      {reduces && use_.batches ? 5 : 0, &SpecWriter::batch},
      {reduces && use_.communicators && ranks_ > 1 ? 4 : 0, &SpecWriter::round_trip},
      {use_.hangs ? 6 : 0, &SpecWriter::hang},
      {reduces && use_.sums ? 12 : 0, &SpecWriter::sum},
      {nests && use_.choices ? 14 : 0, &SpecWriter::choice},
      {nests && use_.queries ? 14 : 0, &SpecWriter::query},
  };
  if (nests && !scope_.indices.empty() && chance(8)) return branch(condition(), true);
  int total = 0;
  for (const auto& item : menu) total += item.first;
  int drawn = below(total);
  for (const auto& item : menu) {
    drawn -= item.first;
    if (drawn < 0) return (this->*item.second)();
  }
}

void SpecWriter::kernel() {
  Words call{"kernel(\"", fresh("k"), "\""};
  const char* const modes[] = {"reads", "writes", "updates", "adds"};
  const int sure = chance(75) ? below(2) : below(4);
  for (int mode = 0; mode < 4; ++mode) {
    if (mode != sure && !(use_.ranges && chance(15))) continue;
    const bool list = use_.ranges && chance(15);
    call.push_back(join({", ", modes[mode], "=",
                         list ? join({"[", any_view(), ", ", any_view(), "]"}) : any_view()}));
  }
  line({join(call), ")"});
}

void SpecWriter::elementwise() {
  if (chance(35)) return line({any_view(), ".zero_()"});
  const int length = use_.ranges ? 1 + below(kElements) : kElements;
  const std::string source = buffer();
  if (chance(15)) return line({view("low", length), ".copy_(", view(source, length), ")"});
  line(
      {view(other_buffer(source), length), pick({".copy_(", ".add_("}), view(source, length), ")"});
}

void SpecWriter::host_work() {
  const int length = use_.ranges ? 1 + below(kElements) : kElements;
  if (chance(50)) {
    const std::string host = view("pin", length);
    const std::string device = view(buffer(), length);
    const std::string close = pick({")", ", non_blocking=True)", ", non_blocking=True)"});
    line(chance(50) ? Words{host, ".copy_(", device, close}
                    : Words{device, ".copy_(", host, close});
    if (chance(40)) return;
  }
  if (!slip()) line({"current_stream().synchronize()"});
  if (chance(15)) return line({chance(50) ? view("pin", length) + ".zero_()" : "pin[3].item()"});
  line({"host(\"", fresh("h"), "\", ", pick({"reads=", "writes=", "updates=", "adds="}),
        view("pin", length), ")"});
}

void SpecWriter::stray_sync() {
  const std::string event = pick({"e0", "e1"});
  switch (below(use_.events ? 12 : 6)) {
    case 0: return line({"synchronize()"});
    case 1: return line({stream(), ".synchronize()"});
    case 2: return line({view(buffer(), 1), ".item()"});
    case 3:
    case 4:
    case 5: return line({stream(), ".wait_stream(", stream(), ")"});
    case 6: return line({event, ".synchronize()"});
    case 7: return line({event, ".record()"});
    case 8:
    case 9: return line({event, ".record(", stream(), ")"});
    default: return line({stream(), ".wait_event(", event, ")"});
  }
}

// Makes one stream follow another, in any of the ways that the language has, or slips.
void SpecWriter::order(const std::string& waiter, const std::string& awaited) {
  if (slip()) {
    if (chance(25)) line({awaited, ".wait_stream(", waiter, ")"});
    if (chance(25)) stray_sync();
    return;
  }
  if (use_.queries && chance(25) && afford_choice(ranks_)) {
    const std::string event = fresh("done");
    line({event, " = ", awaited, ".record_event()"});
    return nest({"while not ", event, ".query()"}, [&] { line({"pass"}); });
  }
  if (use_.events && chance(50)) {
    const std::string event = pick({"e0", "e1"});
    line({event, ".record(", awaited, ")"});
    if (slip()) kernel();
    if (slip()) line({event, ".record(", stream(), ")"});
    return line(chance(75) ? Words{waiter, ".wait_event(", event, ")"}
                           : Words{event, ".synchronize()"});
  }
  if (chance(80)) return line({waiter, ".wait_stream(", awaited, ")"});
  line({chance(70) ? awaited + "." : "", "synchronize()"});
}

void SpecWriter::fork() {
  const std::string side = stream();
  order(side, "current_stream()");
  nest({"with ", side}, [&] { steps(3); });
  if (slip() || chance(10)) steps(2);
  order("current_stream()", side);
}

void SpecWriter::loop() {
  const int turns = 3 * scope_.turns <= kMostTurns ? 2 + below(2) : 2;
  const std::string variable = fresh("i");
  nest({"for ", variable, " in range(", to_string(turns), ")"}, [&] {
    ++scope_.loops;
    scope_.turns *= turns;
    scope_.indices.push_back(variable);
    steps(4);
  });
}

// It may be called from anywhere, any number of times, so it makes no choice.
void SpecWriter::define_function() {
  const std::string name = fresh("f");
  const int bits = std::exchange(use_.choice_bits, 0);
  nest({"def ", name, "(n)"}, [&] {
    scope_.turns = 3;
    scope_.indices.emplace_back("n");
    steps(3);
  });
  use_.choice_bits = bits;
  functions_.push_back(name);
}

void SpecWriter::call_function() {
  // Its communication must be matched, so all ranks call it.
  if (scope_.divergent && !use_.hangs) return kernel();
  line({pick(functions_), "(", index(), ")"});
}

void SpecWriter::allocate() {
  const std::string name = fresh("t");
  line({name, " = empty(8)"});
  blocks_.push_back({name, scope_.loops});
  if (chance(60)) line({"kernel(\"", fresh("k"), "\", writes=", name, ")"});
  if (chance(40)) return;
  // Lend it to another stream, with or without a join.
  const std::string side = stream();
  order(side, "current_stream()");
  nest({"with ", side}, [&] {
    line({"kernel(\"", fresh("k"), "\", ", pick({"reads=", "updates="}), name, ")"});
  });
  if (chance(50)) {
    order("current_stream()", side);
  } else if (!slip()) {
    line({name, ".record_stream(", side, ")"});
  }
  if (chance(50)) return;
  line({"free(", name, ")"});
  blocks_.back().freed = true;
  if (chance(60)) allocate();  // a free is judged only by a later block
}

void SpecWriter::release() {
  const std::size_t which = random_.below(blocks_.size());
  const Block block = blocks_[which];
  if (block.freed) return allocate();
  if (chance(25)) return line({block.name, ".record_stream(", stream(), ")"});
  line({"free(", block.name, use_.handles && chance(25) ? ", now=True)" : ")"});
  // In a later turn of a loop, the name must stand for a live block again.
  if (block.loops < scope_.loops || chance(30)) return line({block.name, " = empty(8)"});
  blocks_[which].freed = true;
  if (chance(40)) allocate();
}

void SpecWriter::branch(const std::string& test, bool divergent) {
  const Body arm = [&] {
    scope_.divergent = scope_.divergent || divergent;
    steps(2);
  };
  nest({"if ", test}, arm);
  if (chance(50)) nest({"else"}, arm);
}

void SpecWriter::choice() {
  const bool shared = !scope_.divergent && chance(50);
  if (!afford_choice(shared ? 1 : ranks_)) return kernel();
  const std::string close = shared ? ", same=True)" : ")";
  if (chance(40)) return branch("choose([True, False]" + close, !shared);
  const std::string variable = fresh("x");
  if (chance(70) || 2 * scope_.turns > kMostTurns) {
    line({variable, " = choose([0, ", to_string(1 + below(3)), "]", close});
    scope_.indices.push_back(variable);
    return fork();
  }
  nest({"for ", variable, " in shuffled([0, 1]", close}, [&] {
    ++scope_.loops;
    scope_.turns *= 2;
    scope_.indices.push_back(variable);
    steps(3);
  });
}

void SpecWriter::query() {
  if (!afford_choice(ranks_)) return kernel();
  const std::string event = pick({"e0", "e1"});
  if (chance(50)) {
    const std::string side = stream();
    order(side, "current_stream()");
    nest({"with ", side}, [&] { steps(2); });
    line({event, ".record(", side, ")"});
    if (chance(30)) step();
    return nest({"if not ", event, ".query()"}, [&] {
      scope_.divergent = true;
      slip() ? kernel() : line({"current_stream().wait_stream(", side, ")"});
    });
  }
  if (chance(80)) line({event, ".record(", stream(), ")"});
  if (chance(50)) step();
  branch(event + ".query()", true);
}

void SpecWriter::assertion() {
  // A rank that stops alone leaves its peers waiting.
  const bool may_fail = use_.hangs || ranks_ == 1;
  line({"assert ", may_fail && chance(60) ? condition() : index() + " < 4"});
}

}  // namespace streamproof::testing
