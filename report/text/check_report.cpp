#include "report/text/check_report.hpp"

#include <set>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "report/describe.hpp"
#include "report/severity.hpp"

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
  std::string text = findings_text(result.findings, style, advice);
  text += fmt::format("{}: {}: {}\n", printable(to_string(heading)),
                      verdict_label(result.verdict, style), check_summary(result));
  if (!result.exhaustive) text += fmt::format("  note: {}\n", unfinished_note(result));
  return text + caveats_text(result.caveats);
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

std::string caveats_text(const std::vector<Caveat>& caveats) {
  std::string text;
  for (const Caveat& caveat : caveats) text += "  note: " + printable(caveat.text) + "\n";
  return text;
}

}  // namespace streamproof::report
