// What `gate` prints.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "checker/gate/gate.hpp"
#include "report/json/json.hpp"
#include "report/text/style.hpp"

namespace streamproof::report {

struct GateEntry {
  Heading heading;               // of the new revision
  std::string old_input;         // empty for a new input
  bool new_combination = false;  // the old input never ran with these values
  bool edited = false;           // the spec's text differs from the old one's
  bool maybe_renamed = false;    // a new spec, in a change that also deletes one
  Judgement judgement;
};

struct GateReport {
  GateOptions options;
  std::vector<GateEntry> entries;
  std::vector<Heading> deleted;  // inputs, and combinations of a sweep

  GateOutcome outcome() const;
};

std::string gate_text(const GateReport& report, const Style& style);
std::string gate_entry_text(const GateEntry& entry, const GateOptions& options, const Style& style);
std::string gate_markdown(const GateReport& report);
std::string gate_json(const GateReport& report);

// The words that the formats share. They hold nothing that a user wrote.

struct GateRemark {
  enum class Level : std::uint8_t { Error, Warning, Note };

  Level level = Level::Note;
  std::string text;
  std::string_view rule;  // of report/ci/rules.cpp, if it is an annotation of its own
};

std::vector<GateRemark> gate_remarks(const GateEntry& entry, const GateOptions& options);

// Rows of a label, the figure before, the figure after and the change.
std::vector<std::array<std::string, 4>> gate_figures(const Judgement& judgement);

std::string blame_title(const Judgement& judgement);  // `the wait that costs the overlap`
std::string gate_summary(const GateReport& report);   // `1 passed, 2 failed`

// Whether it passes with nothing to tell, so that among many it need only be counted.
bool is_unremarkable(const GateEntry& entry);

// The entries to show, with those that fail first.
std::vector<const GateEntry*> gravest_entries(const GateReport& report);

}  // namespace streamproof::report
