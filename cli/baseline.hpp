// `--baseline` and `--write-baseline`, for `check`.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "checker/check/baseline.hpp"
#include "cli/inputs.hpp"

namespace streamproof::cli {

struct BaselineOptions {
  std::string read;
  std::string write;

  void declare(Arguments& arguments);
};

// Does nothing where neither flag was given.
class BaselineRun {
 public:
  // With `strict`, a baseline that is written takes in the warnings too.
  BaselineRun(const BaselineOptions& options, const std::vector<Input>& inputs, bool strict);

  // Takes the known findings out of the result.
  std::vector<KnownFinding> excuse(const Input& input, CheckResult& result);

  // Writes the baseline if asked, and otherwise gives its stale entries. Call it only if every
  // input was checked.
  std::vector<StaleEntry> finish() const;

 private:
  std::string name_of(const Input& input) const;

  std::string written_;
  bool strict_;
  std::filesystem::path folder_;  // entries name their inputs from here
  std::optional<BaselineLedger> ledger_;
};

}  // namespace streamproof::cli
