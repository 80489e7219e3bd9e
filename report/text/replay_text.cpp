
#include <fmt/core.h>

#include "report/text/text.hpp"
#include "report/words/replay_words.hpp"

namespace streamproof::report {
namespace {

Tone tone_of(replay::ReplayVerdict verdict) {
  if (verdict == replay::ReplayVerdict::Confirmed) return Tone::Error;
  return verdict == replay::ReplayVerdict::Inconclusive ? Tone::Warning : Tone::Good;
}

}  // namespace

std::string to_text(const ReplayReport& report, const Style& style) {
  std::string text;
  for (const Replayed& replayed : report.replays) {
    std::string label(to_string(replayed.outcome.verdict()));
    if (replayed.finding) label += fmt::format("[{}]", to_string(replayed.finding->kind));
    text += fmt::format("{}: {}\n", style(tone_of(replayed.outcome.verdict()), label),
                        style(Tone::Strong, printable(summarise(replayed))));
    for (const std::string& line : replay_details(report, replayed))
      text += "  " + printable(line) + '\n';
    text += '\n';
  }
  std::string title = to_string(report.heading);
  if (report.against) title += " against " + to_string(*report.against);
  text += fmt::format("{}: {} ({})\n", printable(title),
                      style(tone_of(report.verdict()), to_string(report.verdict())),
                      printable(describe_platform(report)));
  for (const std::string& refusal : report.platform.refusals) {
    text += "  could not share a GPU, " + printable(refusal) + '\n';
  }
  for (const Caveat& caveat : report.caveats())
    text += "  caveat: " + printable(caveat.text) + '\n';
  return text;
}

}  // namespace streamproof::report
