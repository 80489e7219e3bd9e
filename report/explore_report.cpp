#include "report/explore_report.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "report/describe.hpp"
#include "report/json/json.hpp"
#include "report/json/json_or_null.hpp"
#include "report/severity.hpp"
#include "report/text/check_report.hpp"
#include "report/text/finding_text.hpp"

namespace streamproof::report {
namespace {

using explorer::Damage;
using explorer::Outcome;

struct EndingWords {
  std::string_view key;
  std::string_view reason;
};

// In the order of the enum.
constexpr std::array<EndingWords, 7> kEndingWords{{
    {"finished", ""},
    {"sampled", "random runs prove nothing about the others; leave out --seed for a proof"},
    {"max-classes", "the search stopped at --max-classes"},
    {"timeout", "the search stopped at --timeout"},
    {"default-budget",
     "the search stopped at its default budget; give --max-classes or --timeout to go further"},
    {"choice-budget", "the search through choices stopped at its budget"},
    {"interrupted", "the search was interrupted"},
}};

const EndingWords& words_for(explorer::StopReason ending) {
  return kEndingWords[static_cast<std::size_t>(ending)];
}

// `shard[0:1024] holds backward2 from rank 0 in place of backward0`
std::string damage_text(const Schedule& run, const Damage& damage) {
  const RankId rank = damage.ranks.front();
  const std::string range = range_name(run, rank, damage.range);
  if (damage.kind == Damage::Kind::Holds) return range + " holds " + to_string(damage.contents);
  const OperationView work = describe(run, {rank, damage.work});
  const std::string finder = fmt::format("{} (line {}) finds", work.name, work.site.line);
  if (damage.kind == Damage::Kind::Poison) {
    return fmt::format("{} poison in {}, which has been freed", finder, range);
  }
  return fmt::format("{} that {} holds {}", finder, range, to_string(damage.contents));
}

std::string overlay_text(const Outcome& outcome) {
  if (!outcome.overlay) return {};
  const auto [rank, freed, later] = *outcome.overlay;
  return fmt::format("a later {} is laid over the freed {}", buffer_name(*outcome.run, rank, later),
                     buffer_name(*outcome.run, rank, freed));
}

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

Json outcome_json(const Outcome& outcome) {
  Json list = Json::array();
  for (const Damage& damage : outcome.damage) {
    const RankId rank = damage.ranks.front();
    const auto [begin, end] = element_range(*outcome.run, rank, damage.range);
    Json entry{{"text", damage_text(*outcome.run, damage)},
               {"ranks", damage.ranks},
               {"buffer", buffer_name(*outcome.run, rank, damage.range.buffer)},
               {"begin", begin},
               {"end", end}};
    if (damage.work != kNone) entry["op"] = to_json(*outcome.run, Operation{rank, damage.work});
    list.push_back(std::move(entry));
  }
  Json json{{"damage", std::move(list)}, {"more", outcome.more}};
  if (outcome.overlay) json["placement"] = overlay_text(outcome);
  return json;
}

Json explored_json(const Explored& explored) {
  const ExploreResult& result = explored.result;

  Json json = to_json(explored.heading);
  json["verdict"] = to_string(result.verdict);
  json["findings"] = to_json(result.findings);
  json["interleavings"] = or_null(result.interleavings);
  json["classes"] = or_null(result.classes);
  json["ending"] = words_for(result.ending).key;
  json["visited"] = result.visited;
  json["corrupt"] = result.corrupt;
  json["outcomes"] = Json::array();
  for (const Outcome& outcome : result.outcomes) json["outcomes"].push_back(outcome_json(outcome));
  json["caveats"] = to_json(result.caveats);
  return json;
}

}  // namespace

std::string explore_text(const Explored& explored, const Style& style) {
  const ExploreResult& result = explored.result;
  std::string text = findings_text(result.findings, style);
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
      fmt::format("{}: {}: {}, {} {}\n", printable(to_string(explored.heading)),
                  verdict_label(result.verdict, style), coverage_text(result),
                  result.corrupt == 0 ? "none" : std::to_string(result.corrupt),
                  result.unit == ExploreResult::Unit::Sample ? "in a corrupt class" : "corrupt");
  if (result.ending != explorer::StopReason::Finished) {
    text += fmt::format("  note: {}\n", words_for(result.ending).reason);
  }
  return text + caveats_text(result.caveats);
}

std::string explore_json(const std::vector<Explored>& explored) {
  Json results = Json::array();
  for (const Explored& one : explored) results.push_back(explored_json(one));
  return json_document(std::move(results));
}

}  // namespace streamproof::report
