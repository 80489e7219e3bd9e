#include "checker/check/sums/sums.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "checker/check/sums/values.hpp"

namespace streamproof {
namespace {

constexpr std::size_t kMostFaultsShown = 4;

std::size_t most_asserted_names(const Schedule& schedule) {
  std::size_t most = 0;
  for (const auto& program : schedule.programs) {
    for (const SumAssertion& sum : program->sums)
      most = std::max<std::size_t>(most, sum.name_count);
  }
  return most;
}

class SumChecker {
 public:
  SumChecker(const Schedule& schedule, const Matching& matching)
      : schedule_(schedule),
        symmetry_(matching.symmetry()),
        terms_(most_asserted_names(schedule) + kMostFaultsShown),
        values_(schedule, matching, terms_),
        group_bags_(schedule.communicators.size(), kNone) {}

  // Nothing if the ranks must be told apart first.
  std::optional<std::vector<Finding>> run() {
    for (std::size_t c = 0; c < symmetry_.size(); ++c) {
      const RankId rank = symmetry_.representative(c);
      if (schedule_.program_of(rank).sums.empty()) continue;
      for (const Flow::Assertion& assertion : values_.flow(rank).assertions) {
        values_.evaluate(rank, assertion.pieces, held_);
        if (values_.classes_differ() || !judge(c, assertion.call)) return std::nullopt;
      }
    }
    std::vector<Finding> findings;
    findings.reserve(found_.size());
    for (auto& [statement, found] : found_) findings.push_back(std::move(found.finding));
    return findings;
  }

 private:
  struct Found {
    Finding finding;
    std::size_t class_id;  // the last to be counted
  };

  // False if the answer may differ between the members of the symmetry class.
  bool judge(std::size_t class_id, CallId call) {
    const std::vector<RankId>& members = symmetry_.members(class_id);
    const RankId rank = members.front();
    expect(rank, call);
    std::int64_t begin = 0;
    for (const Segment& segment : held_) {
      const std::span<const NamedTerm> held = terms_.of(segment.terms);
      if (!std::equal(held.begin(), held.end(), wanted_.begin(), wanted_.end())) {
        std::vector<NamedTerm> own(held.begin(), held.end());
        const RankMultisets::Id values = terms_.bags().only(rank);
        for (NamedTerm& term : own) term.ranks = terms_.bags().spread(term.ranks, values);
        const bool relative = !std::equal(own.begin(), own.end(), held.begin());
        if (members.size() > 1 && relative) return false;
        if (own != wanted_) {
          report(class_id, call, {begin, segment.end}, own);
          return true;
        }
      }
      begin = segment.end;
    }
    return true;
  }

  void expect(RankId rank, CallId call) {
    const Program& program = schedule_.program_of(rank);
    const SumAssertion& sum = program.sums[program.calls[call].sum()];
    const CommunicatorId communicator = schedule_.ranks[rank].communicators[sum.group];
    RankMultisets::Id& group = group_bags_[communicator];
    if (group == kNone) group = terms_.bags().of(schedule_.communicators[communicator].members, 1);
    std::span<const NameId> names(program.sum_names.data() + sum.first_name, sum.name_count);
    if (!std::is_sorted(names.begin(), names.end())) {
      names_.assign(names.begin(), names.end());
      std::sort(names_.begin(), names_.end());
      names = names_;
    }
    wanted_.clear();
    for (const NameId name : names) {
      if (!wanted_.empty() && wanted_.back().name == name) {
        wanted_.back().ranks = terms_.bags().sum(wanted_.back().ranks, group);
      } else {
        wanted_.push_back({name, group});
      }
    }
  }

  void report(std::size_t class_id, CallId call, std::pair<std::int64_t, std::int64_t> elements,
              const std::vector<NamedTerm>& held) {
    const RankId rank = symmetry_.representative(class_id);
    const Program& program = schedule_.program_of(rank);
    const auto ranks = static_cast<std::uint32_t>(symmetry_.members(class_id).size());
    const auto [place, fresh] = found_.try_emplace(program.calls[call].statement);
    Finding& finding = place->second.finding;
    if (fresh) {
      const Access& view = program.accesses_of(call)[0];
      const std::int64_t size = element_bytes(program.buffers[view.buffer].dtype);
      finding = {FindingKind::WrongSum, nullptr, {{rank, call}}, rank, ranks};
      finding.range = {view.buffer, view.begin + elements.first * size,
                       view.begin + elements.second * size};
      finding.detail = describe_difference(held);
    } else if (finding.rank == rank) {
      ++finding.count;
    } else if (place->second.class_id != class_id) {
      finding.rank_count += ranks;
    }
    place->second.class_id = class_id;
  }

  std::string describe_difference(const std::vector<NamedTerm>& held) {
    std::map<NameId, std::pair<RankMultisets::Id, RankMultisets::Id>> names;
    const RankMultisets::Id nobody = terms_.bags().of({}, 1);
    for (const NamedTerm& term : wanted_) names[term.name] = {nobody, term.ranks};
    for (const NamedTerm& term : held)
      names.try_emplace(term.name, nobody, nobody).first->second.first = term.ranks;
    // Past the names that were kept, nothing is known of what is missing.
    const bool cut = !held.empty() && held.back().name == NamedTerm::kOthers;
    std::string text;
    std::size_t shown = 0;
    for (const auto& [name, bags] : names) {
      if (bags.first == bags.second || (cut && bags.first == nobody) || name == NamedTerm::kOthers)
        continue;
      if (shown++ == kMostFaultsShown) return text + "; and more";
      text += (text.empty() ? "" : "; ") + describe_name(name, bags.first, bags.second);
    }
    return cut ? text + "; and more" : text;
  }

  std::string describe_name(NameId name, RankMultisets::Id held, RankMultisets::Id wanted) {
    if (name == NamedTerm::kGarbage) return "holds garbage from a block that was never written";
    const std::string_view text = schedule_.text(name);
    if (terms_.bags().runs(held).empty()) return fmt::format("lacks {}", text);
    if (terms_.bags().runs(wanted).empty())
      return fmt::format("holds {} {}, which does not belong", text, describe_bag(held));
    return fmt::format("holds {} {}, not {}", text, describe_bag(held), describe_bag(wanted));
  }

  std::string describe_bag(RankMultisets::Id bag) {
    std::string text;
    std::size_t shown = 0;
    for (const RankMultisets::RankRun& run : terms_.bags().runs(bag)) {
      if (shown++ == kMostFaultsShown) return text + " and more";
      if (!text.empty()) text += " and ";
      text += run.times == 1   ? "once"
              : run.times == 2 ? "twice"
                               : fmt::format("{} times", run.times);
      text += run.end == run.first + 1
                  ? fmt::format(" from rank {}", run.first)
                  : fmt::format(" from each of ranks {}-{}", run.first, run.end - 1);
    }
    return text;
  }

  const Schedule& schedule_;
  const SymmetryClasses& symmetry_;
  TermTable terms_;
  SumEvaluator values_;
  std::vector<RankMultisets::Id> group_bags_;  // for each communicator; kNone until it is asked for
  Segments held_;
  std::vector<NameId> names_;
  std::vector<NamedTerm> wanted_;
  std::map<StatementId, Found> found_;
};

}  // namespace

bool has_sum_assertions(const Schedule& schedule) {
  return std::any_of(schedule.programs.begin(), schedule.programs.end(),
                     [](const auto& program) { return !program->sums.empty(); });
}

std::vector<Finding> find_wrong_sums(const Schedule& schedule, const Matching& matching) {
  if (std::optional<std::vector<Finding>> found = SumChecker(schedule, matching).run())
    return std::move(*found);
  const Matching apart(schedule, SymmetryClasses::singletons(schedule));
  return *SumChecker(schedule, apart).run();
}

}  // namespace streamproof
