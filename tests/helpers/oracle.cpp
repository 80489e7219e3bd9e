#include "tests/helpers/oracle.hpp"

#include <algorithm>
#include <optional>

#include "model/language/vm/interpreter.hpp"
#include "tests/helpers/oracle_run.hpp"

namespace streamproof::testing {
namespace {

using Programs = std::vector<std::shared_ptr<const Program>>;
using Elements = std::set<std::pair<BufferId, std::int64_t>>;

struct Work {
  CallRef call;
  Elements reads;
  Elements writes;
};

bool overlap(const Elements& one, const Elements& other) {
  if (one.empty() || other.empty()) return false;
  if (*one.rbegin() < *other.begin() || *other.rbegin() < *one.begin()) return false;
  return std::any_of(one.begin(), one.end(),
                     [&](const auto& cell) { return other.contains(cell); });
}

std::optional<FindingKind> conflict(const Work& earlier, const Work& later) {
  if (overlap(earlier.reads, later.writes)) return FindingKind::WriteAfterRead;
  if (overlap(earlier.writes, later.reads)) return FindingKind::ReadAfterWrite;
  if (overlap(earlier.writes, later.writes)) return FindingKind::WriteAfterWrite;
  return std::nullopt;
}

class Judge {
 public:
  Judge(const OracleRun& run, OracleAnswer& answer)
      : run_(run), schedule_(run.schedule()), answer_(answer) {}

  void judge() {
    for (RankId rank = 0; rank < schedule_.ranks.size(); ++rank) judge_rank(rank);
    const bool hangs = judge_matches() + judge_cycles() > 0;
    if (!hangs && later_calls_.empty()) {
      for (const CallRef call : wrong_sums(run_)) found(FindingKind::WrongSum, call, call);
    }
    for (const auto& [key, calls_of_rank] : later_calls_) {
      const FaultExtent here{calls_of_rank.begin()->first, calls_of_rank.begin()->second.size()};
      FaultExtent& best = answer_.faults.try_emplace(key, here).first->second;
      if (here.rank < best.rank || (here.rank == best.rank && here.count > best.count)) best = here;
    }
  }

 private:
  std::uint32_t line(StatementId statement) const {
    return schedule_.symbols->statement(statement).line;
  }
  std::uint32_t line(CallRef call) const {
    return line(schedule_.program_of(call.rank).calls[call.call].statement);
  }
  void found(FindingKind kind, CallRef earlier, CallRef later) {
    later_calls_[{kind, line(earlier), line(later)}][later.rank].insert(later.call);
  }

  std::vector<std::uint32_t> lines(CallRef call) const {
    const Program& program = schedule_.program_of(call.rank);
    std::vector<std::uint32_t> all{line(call)};
    for (FrameId f = program.calls[call.call].frame; f != kNone; f = program.frames[f].parent) {
      if (program.frames[f].kind == Frame::Kind::Function)
        all.push_back(line(program.frames[f].statement));
    }
    return all;
  }
  void found_pair(CallRef earlier, CallRef later, BufferId buffer) {
    const NameId name = schedule_.program_of(later.rank).buffers[buffer].name;
    answer_.pairs.insert(
        {lines(earlier), lines(later), std::string(schedule_.text(name)), later.rank});
  }
  void found_pair(const Work& earlier, const Work& later) {
    std::set<BufferId> shared;
    for (const auto& cell : earlier.writes) {
      if (later.reads.contains(cell) || later.writes.contains(cell)) shared.insert(cell.first);
    }
    for (const auto& cell : earlier.reads) {
      if (later.writes.contains(cell)) shared.insert(cell.first);
    }
    for (const BufferId buffer : shared) found_pair(earlier.call, later.call, buffer);
  }

  std::vector<Work> started_work(RankId rank) const {
    const Program& program = schedule_.program_of(rank);
    std::vector<Work> all;
    for (CallId id = 0; id < program.calls.size(); ++id) {
      if (!program.calls[id].is_work() || !run_.can_start({rank, id})) continue;
      Work& work = all.emplace_back(Work{{rank, id}, {}, {}});
      for (const Access& access : program.accesses_of(id)) {
        const std::int64_t width = element_bytes(program.buffers[access.buffer].dtype);
        for (std::int64_t i = access.begin / width; i < access.end / width; ++i) {
          if (access.reads()) work.reads.emplace(access.buffer, i);
          if (access.writes()) work.writes.emplace(access.buffer, i);
        }
      }
    }
    return all;
  }

  void judge_rank(RankId rank) {
    const std::vector<Work> work = started_work(rank);
    for (auto later = work.begin(); later != work.end(); ++later) {
      for (auto earlier = work.begin(); earlier != later; ++earlier) {
        const std::optional<FindingKind> kind = conflict(*earlier, *later);
        if (kind && !run_.happens_before(earlier->call, later->call)) {
          found(*kind, earlier->call, later->call);
          found_pair(*earlier, *later);
        }
      }
    }
    const std::vector<Call>& calls = schedule_.program_of(rank).calls;
    for (CallId id = 0; id < calls.size(); ++id) {
      const CallRef call{rank, id};
      if (calls[id].kind == CallKind::Free) judge_free(call, work);
      if (calls[id].kind == CallKind::Abort && run_.host_reaches(call)) {
        found(FindingKind::Assertion, call, call);
      }
    }
  }

  void judge_free(CallRef free, const std::vector<Work>& work) {
    const Program& program = schedule_.program_of(free.rank);
    const std::vector<Call>& calls = program.calls;
    const BufferId block = calls[free.call].block();
    const StreamId owner = program.owner_of(block);
    CallId release = free.call;  // past the end if a handle holds the block for ever
    while (release < calls.size() &&
           !(calls[release].releases() && calls[release].block() == block)) {
      ++release;
    }
    const auto touches = [&](const Work& one, const auto& is_wanted) {
      const auto accesses = program.accesses_of(one.call.call);
      return std::any_of(accesses.begin(), accesses.end(),
                         [&](const Access& access) { return is_wanted(access.buffer); });
    };
    const auto is_later_block = [&](BufferId buffer) {
      const CallId allocation = program.buffers[buffer].allocation;
      return allocation != kNone && allocation > release && program.owner_of(buffer) == owner;
    };
    // In the share of the thread that used the block, or of the one that releases it.
    const auto has_waited = [&](StreamId stream, const Work& use) {
      for (StreamId s = 0; s < program.streams.size() && release < calls.size(); ++s) {
        const StreamId host = program.streams[s].host;
        if (program.original_of(s) != program.original_of(stream)) continue;
        if (host != program.host_of(calls[release]) &&
            host != program.host_of(calls[use.call.call]))
          continue;
        if (run_.ends_before_tail(use.call, s, release)) return true;
      }
      return false;
    };
    const auto follows_owner = [&](const Work& reuse, BufferId buffer) {
      const CallId allocation = program.buffers[buffer].allocation;
      return program.original_of(calls[reuse.call.call].stream) == owner ||
             run_.starts_after_tail(reuse.call, calls[allocation].stream, allocation);
    };
    const auto is_covered = [&](const Work& use) {
      if (program.has_threads() && has_waited(program.host, use)) return true;
      return std::any_of(calls.begin(), calls.begin() + release, [&](const Call& mark) {
        return mark.kind == CallKind::RecordStream && mark.block() == block &&
               program.original_of(mark.stream) != owner && has_waited(mark.stream, use);
      });
    };

    for (const Work& use : work) {
      if (!touches(use, [&](BufferId buffer) { return buffer == block; })) continue;
      if (use.call.call > free.call) found(FindingKind::UseAfterFree, use.call, use.call);
      if (use.call.call > free.call || is_covered(use)) continue;
      const bool owner_waited = program.has_threads() && has_waited(owner, use);
      for (const Work& reuse : work) {
        if (program.original_of(calls[use.call.call].stream) ==
            program.original_of(calls[reuse.call.call].stream))
          continue;
        const auto may_meet = [&](BufferId buffer) {
          return is_later_block(buffer) && !(owner_waited && follows_owner(reuse, buffer));
        };
        if (touches(reuse, may_meet) && !run_.happens_before(use.call, reuse.call)) {
          found(FindingKind::UseAfterFree, use.call, reuse.call);
          found_pair(use.call, reuse.call, block);
        }
      }
    }
  }

  // A hang may name a member of a batch, or the batch.
  void name(const Party& party, LineSet& lines) const {
    lines.insert({line(party.call), line(party.transfer->statement)});
  }

  // Each of these two gives the number of hangs that it saw.
  std::size_t judge_matches() {
    std::map<CommunicatorId, LineSet> diverged;
    std::size_t unmatched = 0;
    bool past_divergence = false;  // as the rest of a batch may be
    for (const Match& match : run_.matches()) {
      if (match.place > 0 && past_divergence) continue;
      past_divergence = !match.complete() || !match.agrees();
      Match started = match;
      std::erase_if(started.parties, [&](const Party& one) { return !run_.can_start(one.call); });
      if (!started.agrees()) {
        for (const Party& party : match.parties) name(party, diverged[match.communicator]);
      } else if (!match.complete() && !started.parties.empty()) {
        for (const Party& party : started.parties) name(party, answer_.deadlocked);
        answer_.certain_deadlock = true;
        ++unmatched;
      }
    }
    for (const auto& communicator : diverged) answer_.mismatches.insert(communicator.second);
    return unmatched + diverged.size();
  }

  std::size_t judge_cycles() {
    const std::vector<CallRef> blocked = run_.on_cycles(false);
    for (const CallRef call : blocked) {
      for (const Transfer& transfer : schedule_.program_of(call.rank).transfers_of(call.call)) {
        name({call, &transfer}, answer_.deadlocked);
      }
    }
    if (!blocked.empty() && !run_.on_cycles(true).empty()) answer_.certain_deadlock = true;
    return blocked.size();
  }

  const OracleRun& run_;
  const Schedule& schedule_;
  OracleAnswer& answer_;
  std::map<FaultKey, std::map<RankId, std::set<CallId>>> later_calls_;
};

// Every way in which one rank can go on, with both answers to every query.
void add_paths(spec::Interpreter interpreter, Program program, Programs& paths) {
  const std::optional<spec::Question> question = interpreter.run(program);
  if (!question) return paths.push_back(std::make_shared<const Program>(std::move(program)));
  for (std::uint32_t outcome = 0; outcome < question->outcomes; ++outcome) {
    spec::Interpreter branch = interpreter;
    Program extended = program;
    branch.answer(outcome, extended);
    add_paths(std::move(branch), std::move(extended), paths);
  }
}

bool shared_choices_agree(const Programs& programs) {
  std::vector<std::uint32_t> agreed;
  for (const auto& program : programs) {
    std::size_t place = 0;
    for (const Choice& choice : program->choices) {
      if (!choice.shared) continue;
      if (place == agreed.size()) agreed.push_back(choice.outcome);
      if (agreed[place++] != choice.outcome) return false;
    }
  }
  return true;
}

void judge_product(const spec::Instance& instance, const std::vector<Programs>& paths,
                   Programs& chosen, OracleAnswer& answer) {
  if (!shared_choices_agree(chosen)) return;
  if (chosen.size() < paths.size()) {
    for (const auto& path : paths[chosen.size()]) {
      chosen.push_back(path);
      judge_product(instance, paths, chosen, answer);
      chosen.pop_back();
    }
    return;
  }
  const Schedule schedule = instance.assemble(chosen);
  const OracleRun run(schedule);
  if (run.has_impossible_answer()) {
    ++answer.dropped_runs;
    return;
  }
  ++answer.runs;
  Judge(run, answer).judge();
}

}  // namespace

OracleAnswer oracle(const Schedule& schedule) {
  OracleAnswer answer;
  const OracleRun run(schedule);
  Judge(run, answer).judge();
  return answer;
}

OracleAnswer oracle(const spec::Instance& instance) {
  std::vector<Programs> paths(instance.ranks());
  for (RankId rank = 0; rank < instance.ranks(); ++rank) {
    Program program;
    spec::Interpreter interpreter(instance, rank, program);
    add_paths(std::move(interpreter), std::move(program), paths[rank]);
  }
  OracleAnswer answer;
  Programs chosen;
  judge_product(instance, paths, chosen, answer);
  return answer;
}

}  // namespace streamproof::testing
