// What `fix` prints, and the help that it gives to `check`.
#pragma once

#include <string>
#include <vector>

#include "checker/fix/fix.hpp"
#include "report/heading.hpp"
#include "report/text/finding_text.hpp"

namespace streamproof::report {

struct FixReport {
  std::vector<Heading> headings;  // for each combination
  fix::FixResult result;
  std::string patch;
  std::string written;  // the file, if one was
  std::vector<std::string> notes;
  bool on_terminal = false;  // the patch is then escaped; elsewhere it has to apply
};

// A summary, and then the patch unless a file was written. `patch` and `git apply` skip the
// summary.
std::string fix_text(const FixReport& report, const Style& style);
std::string fix_json(const FixReport& report);

AdviceByCause fix_advice(const fix::QuickFixes& fixes, std::string_view input);

}  // namespace streamproof::report
