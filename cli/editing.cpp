#include "cli/editing.hpp"

#include <algorithm>

#include "checker/fix/fix.hpp"
#include "report/fix_report.hpp"

namespace streamproof::cli {

Editable::Editable(std::span<const Input> combinations) : first(combinations.front()) {
  if (!first.spec && !(first.schedule->has_accesses() && first.schedule->has_python_stacks())) {
    throw InputError(
        {first.heading.input},
        "this input does not say which memory its work touches, so no change to it "
        "can be checked",
        "give a spec or a recording; `simulate` tells what each wait of a trace costs");
  }
  std::vector<spec::Settings> settings;
  for (const Input& input : combinations) {
    headings.push_back(input.heading);
    settings.push_back(input.heading.settings);
  }
  editor = first.spec ? fix::spec_editor(*first.spec, std::move(settings), first.limits)
                      : fix::schedule_editor(first.schedule, first.limits);
}

std::vector<std::string> Editable::notes() const {
  if (first.spec) return {};
  return {"a recording has no measured durations, so its step times only rank the changes",
          "the changes were checked on the recorded calls; record again once they are made"};
}

std::vector<Editable> load_editables(const std::vector<std::string>& paths,
                                     const InputOptions& options) {
  const std::vector<Input> inputs = load_inputs(paths, options);
  std::vector<Editable> editables;
  for (auto begin = inputs.begin(); begin != inputs.end();) {
    const auto end = std::find_if(begin, inputs.end(), [&](const Input& input) {
      return input.heading.input != begin->heading.input;
    });
    editables.emplace_back(std::span(begin, end));
    begin = end;
  }
  return editables;
}

void declare_budgets(Arguments& arguments, fix::SearchOptions& options) {
  declare_budget(arguments, options.check);
  arguments.add("--search-budget", options.budget,
                "the most work for trying changes, counted in calls examined (default: a few "
                "seconds' worth)");
}

report::AdviceByCause FixAdviser::advise(const Input& input, const CheckResult& result) {
  const std::uint64_t granted = std::min(work_left_, kWorkForEachInput);
  const std::string_view text = input.spec ? std::string_view(input.spec->text()) : "";
  if (!fix::is_worth_a_quick_search(result, text, granted)) return {};
  std::uint64_t allowance = granted;
  try {
    fix::QuickFixes fixes = fix::find_quick_fixes(*Editable({&input, 1}).editor, allowance);
    work_left_ -= granted - allowance;
    // An edit of whole lines has no place to go behind a last line that lacks its ending.
    const std::size_t ended = std::count(text.begin(), text.end(), '\n');
    std::erase_if(fixes.text_edits, [&](const auto& fix) {
      return fix.second.empty() || fix.second.back().kept + fix.second.back().removed > ended;
    });
    return report::fix_advice(fixes, input.heading.input);
  } catch (const InputError&) {
    return {};  // an input that cannot be edited or timed still has its verdict
  }
}

}  // namespace streamproof::cli
