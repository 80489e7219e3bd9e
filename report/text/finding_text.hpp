// Findings for a terminal.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "checker/fix/text_edit.hpp"
#include "model/finding.hpp"
#include "report/text/style.hpp"

namespace streamproof::report {

// What other commands know about a cause, shown in place of the general advice.
struct Advice {
  std::vector<std::string> notes;
  std::string help;
  std::vector<fix::TextEdit> text_edits;  // the help as an edit, for a spec
};
using AdviceByCause = std::map<std::uint32_t, Advice>;

// One paragraph for each cause, each followed by an empty line. The findings of a cause lie
// together.
std::string findings_text(const std::vector<Finding>& findings, const Style& style,
                          const AdviceByCause& advice = {});

}  // namespace streamproof::report
