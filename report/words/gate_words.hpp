// The words that the formats of `gate` share. They hold nothing that a user wrote.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "report/words/check_words.hpp"

namespace streamproof::report {

struct GateRemark {
  AnnotationLevel level = AnnotationLevel::Note;
  std::string text;
  std::string_view rule;      // of report/ci/rules.cpp, if it is an annotation of its own
  bool quotes_input = false;  // so `text` has to be escaped
};

std::vector<GateRemark> gate_remarks(const GateEntry& entry, const GateOptions& options);

// Rows of a label, the figure before, the figure after and the change.
std::vector<std::array<std::string, 4>> gate_figures(const Judgement& judgement);

std::string blame_title(const Judgement& judgement);  // `the wait that costs the overlap`
std::string gate_summary(const GateReport& report);   // `1 passed, 2 failed`

// Whether it passes with nothing to tell, so that among many it need only be counted.
bool is_unremarkable(const GateEntry& entry);

// The entries to show, with those that fail first.
std::vector<const GateEntry*> worst_entries_first(const GateReport& report);

}  // namespace streamproof::report
