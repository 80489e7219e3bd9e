#include "checker/simulate/racing_pairs.hpp"

#include "checker/check/memory/races.hpp"
#include "checker/check/memory/use_after_free.hpp"

namespace streamproof {

std::vector<std::vector<RacingPair>> racing_pairs(const Schedule& schedule,
                                                  std::span<const Finding> findings,
                                                  const Limits& limits) {
  std::multimap<FindingKey, std::uint32_t> wanted;
  std::vector<bool> watched;  // for each statement: the work of the others is not looked at
  for (std::uint32_t f = 0; f < findings.size(); ++f) {
    if (!is_memory_fault(findings[f].kind)) continue;
    const FindingKey key = wanted.emplace(key_of(*findings[f].run, findings[f]), f)->first;
    watched.resize(std::max<std::size_t>({watched.size(), key.earlier + 1, key.later + 1}));
    watched[key.earlier] = watched[key.later] = true;
  }
  std::vector<std::vector<RacingPair>> pairs(schedule.programs.size());
  const Limit& memory = limits.memory_bytes;
  for (std::size_t p = 0; p < pairs.size() && !wanted.empty(); ++p) {
    const Program& program = *schedule.programs[p];
    RankFindings found(program, [&](const FindingKey& key, const RankFinding& pair) {
      for (auto [at, end] = wanted.equal_range(key); at != end; ++at) {
        memory.enforce(pairs[p].size() * sizeof(RacingPair));
        pairs[p].push_back({at->second, pair.earlier, pair.later});
      }
    });
    Clocks clocks(program, memory);
    RaceDetector races(program, found);
    UseAfterFreeDetector allocator(program, found);
    for (CallId id = 0; id < program.calls.size(); ++id) {
      const Call& call = program.calls[id];
      clocks.step();
      if (call.manages_block()) allocator.visit_allocator_call(id, clocks);
      if (!call.is_work() || call.statement >= watched.size() || !watched[call.statement]) continue;
      races.visit(id, clocks.of_stream(call.stream), clocks.of_host());
      allocator.visit_work(id, clocks.of_stream(call.stream));
    }
  }
  return pairs;
}

}  // namespace streamproof
