#include "report/words/explore_words.hpp"

#include <array>

#include <fmt/core.h>

#include "api/diagnostics/describe.hpp"

namespace streamproof::report {

const StopWords& words_for(explorer::StopReason reason) {
  // In the order of the enum.
  static constexpr std::array<StopWords, 7> kStopWords{{
      {"finished", ""},
      {"sampled", "random runs prove nothing about the others; leave out --seed for a proof"},
      {"max-classes", "the search stopped at --max-classes"},
      {"timeout", "the search stopped at --timeout"},
      {"default-budget",
       "the search stopped at its default budget; give --max-classes or --timeout to go further"},
      {"choice-budget", "the search through choices stopped at its budget"},
      {"interrupted", "the search was interrupted"},
  }};
  return kStopWords[static_cast<std::size_t>(reason)];
}

std::string damage_text(const Schedule& run, const explorer::Damage& damage) {
  const RankId rank = damage.ranks.front();
  const std::string range = range_name(run, rank, damage.range);
  if (damage.kind == explorer::Damage::Kind::Holds)
    return range + " holds " + to_string(damage.contents);
  const OperationView work = describe(run, {rank, damage.work});
  const std::string finder = fmt::format("{} (line {}) finds", work.name, work.site.line);
  if (damage.kind == explorer::Damage::Kind::Poison) {
    return fmt::format("{} poison in {}, which has been freed", finder, range);
  }
  return fmt::format("{} that {} holds {}", finder, range, to_string(damage.contents));
}

std::string overlay_text(const explorer::Outcome& outcome) {
  if (!outcome.overlay) return {};
  const auto [rank, freed, later] = *outcome.overlay;
  return fmt::format("a later {} is laid over the freed {}", buffer_name(*outcome.run, rank, later),
                     buffer_name(*outcome.run, rank, freed));
}

}  // namespace streamproof::report
