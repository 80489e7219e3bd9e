#include "checker/machine/outcomes.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "support/hash.hpp"

namespace streamproof::explorer {
namespace {

// A Damage of one rank before it is put into words, which most runs never need.
struct Deviation {
  RankId rank = 0;
  MemoryRange range;
  CallId work = kNone;
  std::shared_ptr<const Terms> actual;  // unset where only the stamps differ
  std::shared_ptr<const Terms> right;
  Stamp stamp = kNone;
  Stamp right_stamp = kNone;
};

class RunComparison {
 public:
  RunComparison(const Schedule& shown, RunData& corrupt, RunData& reference)
      : shown_(shown), corrupt_(corrupt), reference_(reference) {}

  // What is left in memory matters most, then what kernels computed from. Only if all of that is
  // right are the stamps themselves worth a word.
  std::vector<Deviation> deviations() {
    const auto ranks = static_cast<RankId>(shown_.ranks.size());
    for (RankId rank = 0; rank < ranks; ++rank) compare_memory(rank);
    const std::size_t in_memory = found_.size();
    for (RankId rank = 0; rank < ranks; ++rank) compare_reads(rank, in_memory);
    if (!found_.empty()) return std::move(found_);
    for (RankId rank = 0; rank < ranks; ++rank) compare_stamps(rank);
    return std::move(found_);
  }

 private:
  void compare_memory(RankId rank) {
    const Program& program = shown_.program_of(rank);
    std::vector<bool> freed(program.buffers.size());
    for (const Call& call : program.calls) {
      if (call.kind == CallKind::Free) freed[call.block()] = true;
    }
    const std::span<const MemoryRange> cells = corrupt_.stamps.cells(rank);
    for (std::size_t c = 0; c < cells.size(); ++c) {
      if (freed[cells[c].buffer]) continue;
      compare({rank, {cells[c].buffer, cells[c].begin}}, corrupt_.values.held(rank, c),
              reference_.values.held(rank, c));
    }
  }

  // Other work only passes terms on. A read of what memory is left with would say the same again.
  void compare_reads(RankId rank, std::size_t in_memory) {
    const Program& program = shown_.program_of(rank);
    const std::size_t before = found_.size();
    for (CallId call = 0; call < program.calls.size(); ++call) {
      const CallKind kind = program.calls[call].kind;
      if (kind != CallKind::Kernel && kind != CallKind::Item) continue;
      for (const Access& access : program.accesses_of(call)) {
        if (access.mode != AccessMode::Read) continue;
        const auto index = static_cast<std::uint32_t>(&access - program.accesses.data());
        compare({rank, {access.buffer, access.begin}, call}, corrupt_.values.found(rank, index),
                reference_.values.found(rank, index));
      }
    }
    const auto said = [&](const Deviation& read) {
      return std::any_of(found_.data(), found_.data() + in_memory, [&](const Deviation& left) {
        return alike(read, left) && left.range.begin <= read.range.begin &&
               read.range.end <= left.range.end;
      });
    };
    found_.erase(std::remove_if(found_.begin() + before, found_.end(), said), found_.end());
  }

  void compare_stamps(RankId rank) {
    const Program& program = shown_.program_of(rank);
    for (std::uint32_t a = 0; a < program.accesses.size(); ++a) {
      const Access& access = program.accesses[a];
      if (access.mode == AccessMode::Inspect) continue;
      const std::span<const Stamp> actual = corrupt_.stamps.found(rank, a);
      const std::span<const Stamp> right = reference_.stamps.found(rank, a);
      const std::size_t i =
          std::mismatch(actual.begin(), actual.end(), right.begin()).first - actual.begin();
      if (i == actual.size()) continue;
      const std::span<const MemoryRange> cells = corrupt_.stamps.cells(rank, a);
      const std::int64_t shift = access.begin - cells[0].begin;
      found_.push_back({.rank = rank,
                        .range = {access.buffer, cells[i].begin + shift, cells[i].end + shift},
                        .work = call_of_access(program, a),
                        .stamp = actual[i],
                        .right_stamp = right[i]});
    }
  }

  static bool alike(const Deviation& a, const Deviation& b) {
    return a.rank == b.rank && a.range.buffer == b.range.buffer && *a.actual == *b.actual &&
           *a.right == *b.right;
  }

  void compare(const Deviation& place, const ValueRuns& actual, const ValueRuns& right) {
    const auto visit = [&](std::int64_t begin, std::int64_t end, const ValueRun& x,
                           const ValueRun& y) {
      if (*x.terms == *y.terms) return;
      const std::int64_t base = place.range.begin;
      Deviation next{
          place.rank, {place.range.buffer, base + begin, base + end}, place.work, x.terms, y.terms};
      if (!found_.empty() && found_.back().work == next.work &&
          found_.back().range.end == next.range.begin && alike(found_.back(), next)) {
        found_.back().range.end = next.range.end;
      } else {
        found_.push_back(std::move(next));
      }
    };
    for_each_overlap(actual, right, visit);
  }

  const Schedule& shown_;
  RunData& corrupt_;
  RunData& reference_;
  std::vector<Deviation> found_;
};

// `what all_gather #3 (line 48) wrote`, with a number if the statement runs more than once.
std::string stamp_text(const Schedule& run, RankId rank, Stamp stamp) {
  if (stamp == kNone) return "its first contents";
  const Program& program = run.program_of(rank);
  const auto writer = program.calls.begin() + call_of_access(program, stamp);
  const auto alike = [&](const Call& call) {
    return call.is_work() && call.statement == writer->statement && call.name == writer->name;
  };
  const auto before = std::count_if(program.calls.begin(), writer, alike);
  const bool only = before == 0 && std::none_of(writer + 1, program.calls.end(), alike);
  return fmt::format("what {}{} (line {}) wrote", run.text(writer->name),
                     only ? "" : fmt::format(" #{}", before + 1),
                     run.symbols->statement(writer->statement).line);
}

// Equal for what reads alike in a report, whatever the rank and the choices.
std::uint64_t deviation_key(const Schedule& run, const Deviation& deviation) {
  const Program& program = run.program_of(deviation.rank);
  const Buffer& buffer = program.buffers[deviation.range.buffer];
  Hash hash;
  hash.add(buffer.name).add(buffer.copy).add(deviation.range.begin).add(deviation.range.end);
  if (deviation.work != kNone) {
    hash.add(program.calls[deviation.work].name).add(program.calls[deviation.work].statement);
  }
  if (!deviation.actual) {
    for (const Stamp stamp : {deviation.stamp, deviation.right_stamp}) {
      hash.add(stamp);
      if (stamp != kNone) hash.add(program.calls[call_of_access(program, stamp)].statement);
    }
    return hash.value();
  }
  for (const Terms* terms : {deviation.actual.get(), deviation.right.get()}) {
    for (const Term& term : *terms) hash.add(term.name).add(term.rank).add(term.times);
    hash.add(terms->size());
  }
  return hash.value();
}

Damage damage_of(const Schedule& run, const Deviation& deviation) {
  return {deviation.work == kNone ? Damage::Kind::Holds : Damage::Kind::Finds,
          {deviation.rank},
          deviation.range,
          deviation.work,
          deviation.actual ? contrast(*deviation.actual, *deviation.right, *run.symbols)
                           : TermsContrast{stamp_text(run, deviation.rank, deviation.stamp),
                                           stamp_text(run, deviation.rank, deviation.right_stamp)}};
}

}  // namespace

void Outcomes::add(const std::shared_ptr<const Schedule>& run, RunData& corrupt, RunData& reference,
                   std::optional<Overlay> overlay) {
  constexpr std::size_t kMostDamage = 6;
  const std::vector<Deviation> deviations = RunComparison(*run, corrupt, reference).deviations();
  std::vector<std::uint64_t> keys;
  Hash whole;
  for (const Deviation& deviation : deviations) {
    whole.add(deviation.rank).add(keys.emplace_back(deviation_key(*run, deviation)));
  }
  if (full() || deviations.empty() || !seen_.insert(whole.value()).second) return;

  Outcome& outcome = list_.emplace_back(Outcome{run, overlay});
  std::unordered_map<std::uint64_t, std::size_t> place_of;
  for (std::size_t i = 0; i < deviations.size(); ++i) {
    const auto [known, is_new] = place_of.try_emplace(keys[i], place_of.size());
    if (known->second >= kMostDamage) continue;
    if (is_new) outcome.damage.push_back(damage_of(*run, deviations[i]));
    std::vector<RankId>& ranks = outcome.damage[known->second].ranks;
    if (ranks.back() != deviations[i].rank) ranks.push_back(deviations[i].rank);
  }
  outcome.more = place_of.size() - outcome.damage.size();
}

void Outcomes::add_poison(const Finding& work_after_free) {
  const Operation& op = work_after_free.ops.front();
  const Call& call = work_after_free.run->call(op);
  if (full() || !seen_.insert(Hash().add("poison").add(call.statement).value()).second) return;
  const MemoryRange range = work_after_free.range.value_or(MemoryRange{});
  list_.push_back({work_after_free.run, {}, {{Damage::Kind::Poison, {op.rank}, range, op.call}}});
}

}  // namespace streamproof::explorer
