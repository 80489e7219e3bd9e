#include "checker/simulate/racing_pairs.hpp"

#include <algorithm>
#include <map>

#include "checker/check/finding_key.hpp"
#include "checker/check/memory/access_log.hpp"
#include "checker/check/memory/allocator.hpp"
#include "model/order/clocks.hpp"

namespace streamproof {
namespace {

// The findings whose pairs are wanted.
class Watchlist {
 public:
  explicit Watchlist(std::span<const Finding> findings) {
    for (std::uint32_t f = 0; f < findings.size(); ++f) {
      if (!is_memory_fault(findings[f].kind)) continue;
      const FindingKey key = key_of(*findings[f].run, findings[f]);
      findings_.emplace(key, f);
      roles_.resize(std::max<std::size_t>({roles_.size(), key.earlier + 1, key.later + 1}));
      roles_[key.earlier].earlier |= bit(key.kind);
      roles_[key.later].later |= bit(key.kind);
      kinds_ |= bit(key.kind);
    }
  }

  bool empty() const { return findings_.empty(); }
  bool has(FindingKind kind) const { return (kinds_ & bit(kind)) != 0; }
  bool is_earlier(StatementId statement, FindingKind kind) const {
    return statement < roles_.size() && (roles_[statement].earlier & bit(kind)) != 0;
  }
  bool is_later(StatementId statement, FindingKind kind) const {
    return statement < roles_.size() && (roles_[statement].later & bit(kind)) != 0;
  }
  auto find(const FindingKey& key) const { return findings_.equal_range(key); }

 private:
  // The kinds of finding in which a statement takes each part.
  struct Role {
    unsigned earlier = 0;
    unsigned later = 0;
  };

  static unsigned bit(FindingKind kind) { return 1U << static_cast<unsigned>(kind); }

  std::multimap<FindingKey, std::uint32_t> findings_;
  unsigned kinds_ = 0;
  std::vector<Role> roles_;  // for each statement, up to the last that has one
};

class PairScan {
 public:
  PairScan(const Program& program, const Watchlist& watched, const Limits& limits)
      : program_(program),
        watched_(watched),
        memory_(limits.memory_bytes),
        clocks_(program, limits.memory_bytes),
        shadows_(program.buffers.size()),
        unused_(program),
        allocator_(program, unused_) {}

  std::vector<RacingPair> run() && {
    for (CallId c = 0; c < program_.calls.size(); ++c) apply(c);
    return std::move(pairs_);
  }

 private:
  struct Shadow {
    StreamId stream;
    bool writes;
    AccessLog log;
  };

  void log(const Access& access, bool writes, AccessLog::Entry entry) {
    const std::pair key(program_.calls[entry.call].stream, writes);
    std::vector<Shadow>& shadows = shadows_[access.buffer];
    auto at = std::partition_point(shadows.begin(), shadows.end(), [&](const Shadow& shadow) {
      return std::pair(shadow.stream, shadow.writes) < key;
    });
    if (at == shadows.end() || std::pair(at->stream, at->writes) != key) {
      at = shadows.insert(at, {key.first, writes});
    }
    at->log.add(entry);
  }

  void remember(StatementId statement, const Access& access, CallId c) {
    const auto index = static_cast<std::uint32_t>(&access - program_.accesses.data());
    const auto is = [&](FindingKind kind) { return watched_.is_earlier(statement, kind); };
    if (access.reads() && is(FindingKind::WriteAfterRead)) log(access, false, {c, index});
    if (access.writes() && (is(FindingKind::ReadAfterWrite) || is(FindingKind::WriteAfterWrite))) {
      log(access, true, {c, index});
    }
  }

  void apply(CallId c) {
    const Call& call = program_.calls[c];
    const bool follows_blocks = watched_.has(FindingKind::UseAfterFree);
    clocks_.step();
    if (follows_blocks && call.kind >= CallKind::Allocate && call.kind <= CallKind::Release) {
      allocator_.visit_allocator_call(c, clocks_);
    }
    if (!call.is_work()) return;
    for (const Access& access : program_.accesses_of(c)) {
      if (access.writes()) find_races(FindingKind::WriteAfterRead, call.statement, access, c);
      if (access.reads()) find_races(FindingKind::ReadAfterWrite, call.statement, access, c);
      if (access.writes()) find_races(FindingKind::WriteAfterWrite, call.statement, access, c);
      find_reuses(call.statement, access, c);
    }
    for (const Access& access : program_.accesses_of(c)) remember(call.statement, access, c);
    if (follows_blocks) allocator_.note_work(c);
  }

  void find_races(FindingKind kind, StatementId statement, const Access& access, CallId later) {
    if (!watched_.is_later(statement, kind)) return;
    const Clock clock = clocks_.of_stream(program_.calls[later].stream);
    const auto statement_of = [&](AccessLog::Entry at) {
      return program_.calls[at.call].statement;
    };
    for (Shadow& shadow : shadows_[access.buffer]) {
      if (shadow.writes == (kind == FindingKind::WriteAfterRead)) continue;
      shadow.log.find(program_, access, clock[shadow.stream], 0, statement_of, found_);
      for (const AccessRecord record : found_.all())
        add({kind, record.label, statement}, record.call, later);
    }
  }

  void find_reuses(StatementId statement, const Access& access, CallId later) {
    constexpr FindingKind kKind = FindingKind::UseAfterFree;
    if (!watched_.is_later(statement, kKind)) return;
    const bool freed = allocator_.is_freed(access.buffer);
    if (freed) add({kKind, statement, statement}, later, later);
    const auto visit = [&](const Allocator::PendingUse& left, StatementId earlier) {
      if (!freed || earlier != statement) add({kKind, earlier, statement}, left.use, later);
    };
    allocator_.for_each_reuse(access.buffer, clocks_.of_stream(program_.calls[later].stream),
                              visit);
  }

  void add(const FindingKey& key, CallId earlier, CallId later) {
    for (auto [at, end] = watched_.find(key); at != end; ++at) {
      if (pairs_.size() * sizeof(RacingPair) > memory_.value) memory_.refuse({});
      pairs_.push_back({at->second, earlier, later});
    }
  }

  const Program& program_;
  const Watchlist& watched_;
  Limit memory_;
  Clocks clocks_;
  std::vector<std::vector<Shadow>> shadows_;  // for each buffer, in the order of their streams
  RankFindings unused_;
  Allocator allocator_;
  LatestAccesses found_;
  std::vector<RacingPair> pairs_;
};

}  // namespace

std::vector<std::vector<RacingPair>> racing_pairs(const Schedule& schedule,
                                                  std::span<const Finding> findings,
                                                  const Limits& limits) {
  const Watchlist watched(findings);
  std::vector<std::vector<RacingPair>> pairs(schedule.programs.size());
  for (std::size_t p = 0; p < pairs.size() && !watched.empty(); ++p) {
    pairs[p] = PairScan(*schedule.programs[p], watched, limits).run();
  }
  return pairs;
}

}  // namespace streamproof
