// The forms of the report of `check`. The command gathers results, and a format puts them in words.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "checker/check/baseline.hpp"
#include "cli/inputs.hpp"
#include "cli/outputs.hpp"
#include "report/text/finding_text.hpp"

namespace streamproof::cli {

// It is dropped once every format has seen it, so that many inputs take no more memory than one.
struct Checked {
  const Input& input;
  CheckResult result;  // without the known findings
  std::vector<KnownFinding> known;
  report::AdviceByCause advice;
  mutable std::optional<report::AdviceByCause> timed;  // worked out once, for all the reports

  // With a note on when each race shows. That takes simulations, which JSON has no use for.
  const report::AdviceByCause& timed_advice() const;
};

class CheckFormat {
 public:
  virtual ~CheckFormat() = default;

  // Each gives the next part of the report, which may be empty.
  virtual std::string add(const Checked& checked) = 0;
  virtual std::string finish(const std::vector<StaleEntry>& stale) = 0;
};

struct CheckFormatOptions {
  bool strict = false;
  std::string baseline;
};

std::vector<std::string> own_check_formats();
std::unique_ptr<CheckFormat> make_check_format(const Output& output,
                                               const CheckFormatOptions& options);

}  // namespace streamproof::cli
