#include "checker/fix/fix.hpp"

#include <algorithm>
#include <set>

#include "checker/fix/hazard.hpp"
#include "checker/fix/search.hpp"

namespace streamproof::fix {
namespace {

constexpr std::uint64_t kLeastTrials = 30;
constexpr std::uint64_t kTrialsForAlternatives = 200;
constexpr std::uint64_t kLeastQuickTrials = 6;

bool is_fixable(const Finding& finding) {
  return is_memory_fault(finding.kind) && !is_work_after_free(finding);
}

// Whether some statement on the way to one of its operations has no line of its own.
bool is_in_flow_style(const Finding& finding, const Editor& editor) {
  if (editor.outline() == nullptr) return false;
  return std::any_of(finding.ops.begin(), finding.ops.end(), [&](const Operation& op) {
    const Call& call = finding.run->call(op);
    const Item* item =
        editor.outline()->item_at(finding.run->symbols->statement(call.statement).line);
    return item == nullptr || (item->has_body && !call.batch);
  });
}

// A wait can change what a query answers, and so which calls follow.
bool depends_on_a_query(const Finding& finding) {
  return std::ranges::any_of(finding.run->programs, [](const auto& program) {
    return std::ranges::any_of(program->calls, [](const Call& call) {
      return call.kind == CallKind::Query && !call.ready && !call.implicit;
    });
  });
}

Obstacle obstacle(const TrialError& fault, const Editor& editor) {
  using Why = Obstacle::Why;
  if (!is_fixable(fault.finding) && depends_on_a_query(fault.finding)) {
    return {Why::NothingWorks, fault};
  }
  const Why why = !is_memory_fault(fault.key.kind)          ? Why::NoMemoryFault
                  : is_work_after_free(fault.finding)       ? Why::WorkAfterFree
                  : is_in_flow_style(fault.finding, editor) ? Why::FlowStyle
                                                            : Why::NothingWorks;
  return {why, fault};
}

void add_fix(FixResult& result, const TrialRunner& runner, SearchResult& found) {
  const Editor& editor = runner.editor();
  const Trial& best = *found.best;
  result.fix = {instructions_for(best.changes, editor), best.usages};
  if (editor.outline() != nullptr) {
    result.text_edits = editor.outline()->text_edits(edits_of(best.changes)).value();
  }
  for (const TrialError& fault : runner.original().errors) {
    if (is_fixable(fault.finding)) result.fixed.push_back(fault);
  }
  for (const TrialError& fault : best.errors) {
    if (runner.original().find(fault.key) != nullptr) continue;
    result.obstacles.push_back({Obstacle::Why::NoMemoryFault, fault, true});
  }
  std::stable_sort(found.alternatives.begin(), found.alternatives.end(),
                   [](const Solution& a, const Solution& b) { return a.time < b.time; });
  for (const Solution& other : found.alternatives) {
    const Change& change = other.changes[0];
    if (best.changes.size() == 1 && change.fix_kind == best.changes[0].fix_kind &&
        change.in_library == best.changes[0].in_library) {
      continue;
    }
    result.alternatives.push_back({instructions_for(other.changes, editor), other.usages});
  }
}

}  // namespace

FixResult find_fix(const Editor& editor, const SearchOptions& options) {
  TrialRunner runner(editor, options.check);
  const Trial& original = runner.original();
  FixResult result{Status::Incomplete, original.checks(), original.usages};
  SearchGoal goal{.budget = runner.budget(options.budget, kLeastTrials)};
  // The best fix of a recording may be in a file that the user would rather not edit.
  goal.alternatives =
      editor.outline() == nullptr || goal.budget / runner.trial_cost() >= kTrialsForAlternatives;
  for (const TrialError& fault : original.errors) {
    if (is_fixable(fault.finding)) continue;
    result.obstacles.push_back(obstacle(fault, editor));
    goal.tolerated.insert(fault.key);
  }

  if (result.obstacles.size() < original.errors.size()) {
    SearchResult found = search(runner, original, goal);
    if (found.best) {
      add_fix(result, runner, found);
    } else if (found.cut_short || !original.exhaustive) {
      result.search_ran_out = true;
    } else {
      const TrialError* same = original.find(found.stuck->key);
      result.obstacles.push_back(same != nullptr
                                     ? obstacle(*same, editor)
                                     : Obstacle{Obstacle::Why::NothingWorks, *found.stuck, true});
    }
  }
  if (!result.obstacles.empty()) {
    result.status = result.fix ? Status::Partial : Status::NoFix;
  } else if (result.fix ? !original.has_caveat_against_safety() : original.is_safe()) {
    result.status = result.fix ? Status::Fixed : Status::NotNeeded;
  }
  return result;
}

bool is_worth_a_quick_search(const CheckResult& check, std::string_view text,
                             std::uint64_t allowance) {
  // An attempt times the run as well as checking it.
  const std::uint64_t attempt = work_of_parsing(text) + 2 * work_of(check);
  return check.exhaustive && attempt <= allowance / kLeastQuickTrials &&
         std::any_of(check.findings.begin(), check.findings.end(), is_fixable);
}

QuickFixes find_quick_fixes(const Editor& editor, std::uint64_t& allowance) {
  TrialRunner runner(editor, {});
  const Trial& original = runner.original();
  QuickFixes fixes{original.usages};
  std::set<std::uint32_t> causes;
  for (const TrialError& fault : original.errors) {
    if (is_fixable(fault.finding)) causes.insert(fault.finding.cause);
  }
  std::size_t left = causes.size();
  for (const std::uint32_t cause : causes) {
    if (runner.spent() >= allowance) break;
    SearchGoal goal{.budget =
                        std::max((allowance - runner.spent()) / left--, 2 * runner.trial_cost())};
    for (const TrialError& fault : original.errors) {
      if (fault.finding.cause != cause || !is_fixable(fault.finding)) {
        goal.tolerated.insert(fault.key);
      }
    }
    const std::optional<Trial> best = search(runner, original, goal).best;
    if (best && !best->changes.empty()) {
      fixes.by_cause[cause] = {instructions_for(best->changes, editor), best->usages};
      if (editor.outline() != nullptr) {
        fixes.text_edits[cause] = editor.outline()->text_edits(edits_of(best->changes)).value();
      }
    }
  }
  allowance -= std::min(allowance, runner.spent());
  return fixes;
}

}  // namespace streamproof::fix
