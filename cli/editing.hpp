// What `fix`, `audit` and the help of `check` share: inputs as things to edit.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "checker/fix/trial.hpp"
#include "cli/inputs.hpp"
#include "report/text/finding_text.hpp"

namespace streamproof::cli {

// One input, with all the combinations of its sweep.
struct Editable {
  explicit Editable(std::span<const Input> combinations);

  Input first;
  std::vector<report::Heading> headings;
  std::unique_ptr<fix::Editor> editor;

  std::vector<std::string> notes() const;  // on what its step times are worth
};

std::vector<Editable> load_editables(const std::vector<std::string>& paths,
                                     const InputOptions& options);

void declare_budgets(Arguments& arguments, fix::SearchOptions& options);

// Finds the best fix for each cause, where that is quick. One adviser serves a whole command, so
// that a thousand unsafe inputs do not each pay for a search.
class FixAdviser {
 public:
  report::AdviceByCause advise(const Input& input, const CheckResult& result);

 private:
  static constexpr std::uint64_t kWorkForEachInput = 60'000;

  std::uint64_t work_left_ = 100 * kWorkForEachInput;
};

}  // namespace streamproof::cli
