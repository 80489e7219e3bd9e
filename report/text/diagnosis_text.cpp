#include <algorithm>

#include <fmt/core.h>

#include "api/diagnostics/describe.hpp"
#include "report/text/text.hpp"

namespace streamproof::report {
namespace {

constexpr std::size_t kMostDiagnosisLines = 16;  // of a list; JSON has all

std::string shortened_list(const std::vector<std::string>& lines, std::string_view indent) {
  std::string text;
  for (std::size_t i = 0; i < std::min(lines.size(), kMostDiagnosisLines); ++i) {
    text += fmt::format("{}{}\n", indent, printable(lines[i]));
  }
  if (lines.size() > kMostDiagnosisLines) {
    text += fmt::format("{}and {} more, in --format json\n", indent,
                        lines.size() - kMostDiagnosisLines);
  }
  return text;
}

std::string dumped_stack_text(const HungJob& job, const Operation& op) {
  OperationView view = describe(*job.schedule, op);
  if (view.site.line == 0) return {};
  view.callers.insert(view.callers.begin(), view.site);
  std::vector<std::string> lines;
  lines.reserve(view.callers.size());
  for (const SourceLocation& site : view.callers) {
    lines.push_back(file_and_line(site.file, site.line) + " in " + site.function);
  }
  return fmt::format("  the call of rank {}, from the innermost frame:\n", op.rank) +
         shortened_list(lines, "    ");
}

std::string fault_text(const HungJob& job, const Fault& fault, const Diagnostic& diagnostic,
                       const Style& style) {
  constexpr std::size_t kMostStacks = 4;
  std::string text = fmt::format("{}: {}\n", finding_label(diagnostic.kind, style),
                                 style(Tone::Strong, printable(diagnostic.message)));
  text += shortened_list(diagnostic.notes, "  ");
  for (std::size_t p = 0; p < std::min(fault.parties.size(), kMostStacks); ++p) {
    text += dumped_stack_text(job, fault.parties[p].op);
  }
  return text +
         fmt::format("  {} {}\n\n", style(Tone::Strong, "help:"), printable(diagnostic.help));
}

std::string chain_text(const HungJob& job, const Diagnosis& diagnosis, const Style& style) {
  const auto section = [&](std::string_view title, const std::vector<std::string>& lines) {
    if (lines.empty()) return std::string();
    return fmt::format("{}\n{}\n", style(Tone::Strong, title), shortened_list(lines, "  "));
  };
  const auto waits = [](const RankGroup& party) {
    return describe_ranks(party.ranks) + (party.ranks.size() == 1 ? " waits" : " wait");
  };
  std::vector<std::string> chain;
  chain.reserve(diagnosis.chain.size());
  for (const ChainLink& link : diagnosis.chain) {
    chain.push_back(fmt::format("{} for {} in {}", waits(link.waiting),
                                describe_ranks(link.awaited),
                                describe_dumped_call(job, link.waiting.op)));
  }
  std::vector<std::string> rest;
  rest.reserve(diagnosis.unexplained.size());
  for (const RankGroup& party : diagnosis.unexplained) {
    rest.push_back(fmt::format("{} in {}", waits(party), describe_dumped_call(job, party.op)));
  }
  return section("how the others are stuck:", chain) +
         section("unfinished, for no reason that the dumps show:", rest);
}

}  // namespace

std::string to_text(const DiagnosisReport& report, const Style& style) {
  const auto& [job, diagnosis, diagnostics, caveats] = report;
  std::string text;
  for (std::size_t f = 0; f < std::min(diagnosis.faults.size(), kMostDiagnosisLines); ++f) {
    text += fault_text(job, diagnosis.faults[f], diagnostics[f], style);
  }
  if (diagnosis.faults.size() > kMostDiagnosisLines) {
    text += fmt::format("and {} more, in --format json\n\n",
                        diagnosis.faults.size() - kMostDiagnosisLines);
  }
  text += chain_text(job, diagnosis, style);
  for (const Caveat& caveat : caveats) {
    text += fmt::format("{} {}\n", style(Tone::Warning, "note:"), printable(caveat.text));
  }
  std::string answer = style(Tone::Good, "no hang: every call in the dumps has finished");
  if (diagnosis.verdict == Verdict::Incomplete) {
    answer = style(Tone::Warning, "incomplete: the dumps show no culprit");
  } else if (diagnosis.verdict == Verdict::Unsafe) {
    answer = style(Tone::Error, (diagnosis.culprits.size() == 1 ? "culprit: " : "culprits: ") +
                                    describe_ranks(diagnosis.culprits));
  }
  return text + fmt::format("{}: {} (dumps of {} of {})\n", printable(job.schedule->name), answer,
                            job.ranks.size() - diagnosis.absent.size(),
                            counted(job.ranks.size(), "rank"));
}

}  // namespace streamproof::report
