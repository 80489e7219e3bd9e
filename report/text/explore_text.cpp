
#include <algorithm>

#include <fmt/core.h>

#include "api/diagnostics/describe.hpp"
#include "report/text/text.hpp"
#include "report/words/check_words.hpp"
#include "report/words/explore_words.hpp"

namespace streamproof::report {
namespace {

using explorer::Damage;
using explorer::Outcome;

std::string outcome_text(const Outcome& outcome, std::size_t number) {
  std::vector<std::string> lines;
  if (outcome.overlay) lines.push_back("if " + overlay_text(outcome) + ":");
  for (const Damage& damage : outcome.damage) {
    const bool several = outcome.run->ranks.size() > 1;
    lines.push_back((several ? "on " + describe_ranks(damage.ranks) + ", " : "") +
                    damage_text(*outcome.run, damage));
  }
  if (outcome.more > 0) lines.push_back(fmt::format("and {} more", outcome.more));
  for (std::string& line : lines) line = printable(line);
  return fmt::format("  {:>2}. {}\n", number, join(lines, "\n      "));
}

// A count can have thousands of digits. JSON has them all.
std::string interleavings_text(const std::string& digits) {
  constexpr std::size_t kMostDigits = 40;
  if (digits.size() <= kMostDigits)
    return digits + (digits == "1" ? " interleaving" : " interleavings");
  return fmt::format("about {}.{}e{} interleavings", digits[0], digits.substr(1, 2),
                     digits.size() - 1);
}

std::string coverage_text(const ExploreResult& result) {
  const std::string classes = counted(result.classes_met, "class", "classes");
  if (result.interleavings) return interleavings_text(*result.interleavings) + " in " + classes;
  if (result.classes) return "too many interleavings to count, in " + classes;
  std::string text = "visited ";
  switch (result.unit) {
    case ExploreResult::Unit::Class: text += classes; break;
    case ExploreResult::Unit::Sample: text += counted(result.visited, "random run"); break;
    case ExploreResult::Unit::Interleaving:
      text += counted(result.visited, "interleaving") + " in " + classes;
      break;
  }
  if (result.has_choices) text += " over " + counted(result.runs, "path") + " through the choices";
  return text;
}

}  // namespace

std::string to_text(const ExploreReport& report, const Style& style) {
  const ExploreResult& result = report.result;
  std::string text = diagnostics_text(diagnostics_of(result.findings), style);
  if (!result.outcomes.empty()) {
    const bool cut = result.outcomes.size() == explorer::kMostOutcomes;
    const std::string title =
        (cut ? "the first " : "") + counted(result.outcomes.size(), "distinct outcome");
    text += style(Tone::Strong, title) + ", against the run in issue order:\n";
    for (std::size_t i = 0; i < result.outcomes.size(); ++i) {
      text += outcome_text(result.outcomes[i], i + 1);
    }
    text += '\n';
  }

  text +=
      fmt::format("{}: {}: {}, {} {}\n", printable(to_string(report.heading)),
                  verdict_label(result.verdict, style), coverage_text(result),
                  result.corrupt == 0 ? "none" : std::to_string(result.corrupt),
                  result.unit == ExploreResult::Unit::Sample ? "in a corrupt class" : "corrupt");
  if (result.ending != explorer::StopReason::Finished) {
    text += fmt::format("  note: {}\n", words_for(result.ending).reason);
  }
  return text + caveats_text(result.caveats);
}

}  // namespace streamproof::report
