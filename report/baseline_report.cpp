#include "report/baseline_report.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "report/text/finding_line.hpp"

namespace streamproof::report {

std::string known_text(const std::vector<KnownFinding>& known, const Style& style) {
  std::string text;
  for (std::size_t k = 0; k < known.size(); ++k) {
    text += style(Tone::Faint, "known") + " " + finding_line(known[k].finding) + "\n";
    if (k + 1 == known.size() || known[k + 1].reason != known[k].reason) {
      text += "  the baseline's reason: " + printable(known[k].reason) + "\n";
    }
  }
  return text;
}

std::string stale_words(const StaleEntry& stale) {
  const auto& [entry, seen, input_checked] = stale;
  return entry.fingerprint + " " +
         (seen > 0 ? fmt::format("allows {} and matches {}", counted(entry.count, "finding"), seen)
          : input_checked ? "matches no finding any more"
                          : "matches no finding, and its input was not checked");
}

std::string stale_text(const std::vector<StaleEntry>& stale, const Style& style) {
  std::string text;
  for (const StaleEntry& one : stale) {
    const BaselineEntry& entry = one.entry;
    text += fmt::format("{}: {}\n", style(Tone::Warning, "stale baseline entry"),
                        printable(stale_words(one)));
    text += "  " + printable(join({entry.input, entry.kind, entry.summary}, "  ")) + "\n";
  }
  return text;
}

void add_known_json(Json& result, const std::vector<KnownFinding>& known) {
  for (const KnownFinding& item : known) {
    Json json = to_json(item.finding);
    json["baseline"] = item.reason;
    result["findings"].push_back(std::move(json));
  }
}

Json to_json(const std::vector<StaleEntry>& stale) {
  Json list = Json::array();
  for (const auto& [entry, seen, input_checked] : stale) {
    list.push_back({{"fingerprint", entry.fingerprint},
                    {"input", entry.input},
                    {"count", entry.count},
                    {"seen", seen},
                    {"input_checked", input_checked},
                    {"reason", entry.reason}});
  }
  return list;
}

}  // namespace streamproof::report
