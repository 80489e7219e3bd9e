#include "checker/machine/assertions.hpp"

#include "checker/check/finding_key.hpp"

namespace streamproof::explorer {
namespace {

Terms asserted_terms(const Schedule& run, CallRef assert_sum) {
  const Program& program = run.program_of(assert_sum.rank);
  const SumAssertion& sum = program.sums[program.calls[assert_sum.call].sum()];
  Terms terms;
  for (std::uint32_t n = 0; n < sum.name_count; ++n) {
    for (const RankId member : run.communicator_of(assert_sum.rank, sum.group).members) {
      terms.push_back({program.sum_names[sum.first_name + n], member});
    }
  }
  normalise(terms);
  return terms;
}

}  // namespace

std::vector<Finding> failed_assertions(const std::shared_ptr<const Schedule>& run,
                                       const Machine& finished) {
  const SymmetryClasses& symmetry = finished.queues().symmetry();
  std::vector<Finding> findings;
  for (const RankId rank : symmetry.representatives()) {
    const std::vector<Call>& calls = run->program_of(rank).calls;
    const auto last = static_cast<CallId>(calls.size() - 1);
    if (calls.empty() || calls[last].kind != CallKind::Abort) continue;
    if (!finished.host_reached(rank, last)) continue;
    const auto ranks = static_cast<std::uint32_t>(symmetry.ranks_like(rank).size());
    findings.push_back({FindingKind::Assertion, run, {{rank, last}}, rank, ranks});
  }
  return fold_repeats(*run, std::move(findings));
}

std::optional<Finding> wrong_sum(const std::shared_ptr<const Schedule>& run, Values& reference,
                                 CallRef assert_sum) {
  const auto [rank, call] = assert_sum;
  const Program& program = run->program_of(rank);
  if (program.accesses_of(call).empty()) return std::nullopt;
  const Access& inspected = program.accesses_of(call).front();
  const Terms right = asserted_terms(*run, assert_sum);
  std::int64_t begin = inspected.begin;
  for (const ValueRun& piece : reference.found(rank, program.calls[call].first_access)) {
    const std::int64_t end = inspected.begin + piece.end;
    if (*piece.terms != right) {
      Finding finding{FindingKind::WrongSum, run, {{rank, call}}, rank};
      finding.range = {inspected.buffer, begin, end};
      finding.detail = "holds " + to_string(contrast(*piece.terms, right, *run->symbols));
      return finding;
    }
    begin = end;
  }
  return std::nullopt;
}

std::vector<Finding> wrong_sums(const std::shared_ptr<const Schedule>& run, Values& reference) {
  std::vector<Finding> findings;
  for (RankId rank = 0; rank < run->ranks.size(); ++rank) {
    const std::vector<Call>& calls = run->program_of(rank).calls;
    for (CallId call = 0; call < calls.size(); ++call) {
      if (calls[call].kind != CallKind::AssertSum) continue;
      if (auto finding = wrong_sum(run, reference, {rank, call}))
        findings.push_back(std::move(*finding));
    }
  }
  return fold_repeats(*run, std::move(findings));
}

}  // namespace streamproof::explorer
