#include <fmt/core.h>

#include "report/text/table.hpp"
#include "report/text/text.hpp"
#include "report/words/check_words.hpp"
#include "report/words/gate_words.hpp"

namespace streamproof::report {
namespace {

std::string outcome_text(GateOutcome outcome, const Style& style) {
  constexpr std::array kTones{Tone::Good, Tone::Warning, Tone::Error};
  return style(kTones[static_cast<std::size_t>(outcome)], to_string(outcome));
}

std::string remark_text(const GateRemark& remark, const Style& style) {
  const std::string text = printable(remark.text);
  switch (remark.level) {
    case AnnotationLevel::Error: return style(Tone::Error, "error: " + text);
    case AnnotationLevel::Warning: return style(Tone::Warning, "WARNING: " + text);
    default: return "note: " + text;
  }
}

std::string figures_text(const Judgement& judgement) {
  std::vector<std::vector<std::string>> rows{{"", judgement.before ? "before" : "", "after", ""}};
  for (const auto& row : gate_figures(judgement)) rows.emplace_back(row.begin(), row.end());
  return table_text(rows);
}

std::string blame_text(const Judgement& judgement, const Style& style) {
  if (judgement.blamed.empty()) return {};
  std::vector<std::vector<std::string>> rows;
  for (const CallRef wait : judgement.blamed) {
    const SourceLocation site = describe(*judgement.after.run, {wait.rank, wait.call}).site;
    rows.push_back({printable(site.text), printable(place_of(site))});
  }
  return "\n" + style(Tone::Strong, blame_title(judgement)) + "\n" + table_text(rows);
}

std::string finding_list_text(std::string_view title, const std::vector<Finding>& findings,
                              const Style& style) {
  constexpr std::size_t kMostLines = 20;
  if (findings.empty()) return {};
  std::string text = "\n" + style(Tone::Strong, title) + "\n";
  for (std::size_t f = 0; f < findings.size() && f < kMostLines; ++f) {
    text += "  " + finding_line(findings[f]) + "\n";
  }
  if (findings.size() > kMostLines) {
    text += fmt::format("  and {} more, which --format json lists\n", findings.size() - kMostLines);
  }
  return text;
}

}  // namespace

std::string gate_entry_text(const GateEntry& entry, const GateOptions& options,
                            const Style& style) {
  const Judgement& judgement = entry.judgement;
  const std::string from = entry.old_input.empty() ? "" : entry.old_input + " -> ";
  std::string text = style(Tone::Strong, printable(from + to_string(entry.heading))) + ": " +
                     outcome_text(judgement.outcome, style) + "\n";
  for (const GateRemark& remark : gate_remarks(entry, options)) {
    text += "  " + remark_text(remark, style) + "\n";
  }
  text += caveats_text(judgement.after.check.caveats);
  text += "\n" + figures_text(judgement) + blame_text(judgement, style) +
          finding_list_text("fixed", judgement.findings.fixed, style) +
          finding_list_text("still there", judgement.findings.kept, style) + "\n";
  if (judgement.findings.added.empty()) return text;
  return text + style(Tone::Strong, "new") + "\n" +
         diagnostics_text(diagnostics_of(judgement.findings.added), style);
}

std::string to_text(const GateReport& report, const Style& style) {
  std::string text;
  std::size_t unchanged = 0;
  for (const GateEntry& entry : report.entries) {
    if (report.entries.size() > 1 && is_unremarkable(entry)) {
      ++unchanged;
    } else {
      text += gate_entry_text(entry, report.options, style);
    }
  }
  for (const Heading& heading : report.deleted) {
    text += style(Tone::Strong, printable(to_string(heading))) + ": " +
            style(Tone::Warning, "deleted") + "\n";
  }
  if (unchanged > 0) text += fmt::format("{} with no change\n", counted(unchanged, "result"));
  return text + fmt::format("gate: {} ({})\n", outcome_text(report.outcome(), style),
                            gate_summary(report));
}

}  // namespace streamproof::report
