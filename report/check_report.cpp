#include "report/check_report.hpp"

#include <set>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "report/describe.hpp"

namespace streamproof::report {

std::string check_summary(const CheckResult& result) {
  std::set<std::uint32_t> causes;
  std::size_t errors = 0;
  for (const Finding& finding : result.findings) {
    if (!is_error(finding.kind)) continue;
    causes.insert(finding.cause);
    ++errors;
  }
  std::vector<std::string> parts;
  if (errors > 0) {
    parts.push_back(counted(causes.size(), "problem") +
                    (errors > causes.size() ? fmt::format(" ({} findings)", errors) : ""));
  } else if (result.verdict == Verdict::Safe) {
    parts.push_back(fmt::format("{} on {}, in every interleaving{}", counted(result.calls, "call"),
                                counted(result.ranks, "rank"),
                                result.has_choices ? " and for every choice" : ""));
  } else {
    parts.emplace_back(result.verdict == Verdict::Unsafe
                           ? "no new problem"
                           : "no fault was found, but it is not proved safe");
  }
  if (result.findings.size() > errors)
    parts.push_back(counted(result.findings.size() - errors, "warning"));
  return join(parts, "; ");
}

std::string unfinished_note(const CheckResult& result) {
  if (!result.has_choices)
    return "there were too many paths between ranks to follow, so some possible races were not "
           "judged";
  return fmt::format(
      "the search through choices stopped after {}{}; --budget and --max-operations let it go "
      "further",
      counted(result.runs, "run"),
      result.verdict == Verdict::Unsafe ? ", so there may be more findings" : "");
}

std::string check_text(const Heading& heading, const CheckResult& result, const Style& style,
                       const AdviceByCause& advice) {
  const Tone tone = result.verdict == Verdict::Safe     ? Tone::Good
                    : result.verdict == Verdict::Unsafe ? Tone::Error
                                                        : Tone::Warning;
  std::string text = findings_text(result.findings, style, advice);
  text += fmt::format("{}: {}: {}\n", printable(to_string(heading)),
                      style(tone, to_string(result.verdict)), check_summary(result));
  if (!result.exhaustive) text += fmt::format("  note: {}\n", unfinished_note(result));
  for (const Caveat& caveat : result.caveats)
    text += fmt::format("  note: {}\n", printable(caveat.text));
  return text;
}

Json check_json(const Heading& heading, const CheckResult& result, const AdviceByCause& advice) {
  Json json = to_json(heading);
  json["verdict"] = to_string(result.verdict);
  json["exhaustive"] = result.exhaustive;
  json["rank_count"] = result.ranks;
  json["calls"] = result.calls;
  json["runs"] = result.runs;
  json["caveats"] = to_json(result.caveats);
  json["findings"] = to_json(result.findings);
  for (Json& finding : json["findings"]) {
    const auto known = advice.find(finding["cause"].get<std::uint32_t>());
    if (known != advice.end() && !known->second.help.empty()) finding["help"] = known->second.help;
  }
  return json;
}

}  // namespace streamproof::report
