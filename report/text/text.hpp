// Reports for a terminal.
#pragma once

#include <span>
#include <string>

#include "report/writer.hpp"

namespace streamproof::report {

std::string to_text(const CheckReport& report, const Style& style);
std::string to_text(const BaselineReport& report, const Style& style);
std::string to_text(const TestReport& report, const Style& style);
std::string to_text(const TestSummary& summary, const Style& style);
std::string to_text(const ExploreReport& report, const Style& style);
std::string to_text(const WitnessReport& report, const Style& style);
std::string to_text(const TimingReport& report, const Style& style);
std::string to_text(const GateReport& report, const Style& style);
// A summary, and then the patch unless a file was written. `patch` and `git apply` skip the
// summary.
std::string to_text(const FixReport& report, const Style& style);
std::string to_text(const AuditReport& report, const Style& style);
std::string to_text(const ReplayReport& report, const Style& style);
std::string to_text(const DiagnosisReport& report, const Style& style);

// `FILE:LINE:COLUMN: error: ...`, then the line with a caret, then the fix.
std::string error_text(const InputError& error, const Style& style);

// One paragraph for each cause, each followed by an empty line. Those of a cause lie together.
std::string diagnostics_text(std::span<const Diagnostic> diagnostics, const Style& style);
std::string caveats_text(const std::vector<Caveat>& caveats);  // to stand under a verdict
std::string gate_entry_text(const GateEntry& entry, const GateOptions& options, const Style& style);

std::string finding_label(FindingKind kind, const Style& style);  // `error[write-after-read]`
std::string verdict_label(Verdict verdict, const Style& style);

}  // namespace streamproof::report
