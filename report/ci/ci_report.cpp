#include "report/ci/ci_report.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

namespace streamproof::report {
namespace {

// A finding's message is left out, since it varies with sizes. Others have no more to go by.
std::string identity_of(const Annotation& annotation) {
  std::string key = fmt::format("{} {} {} {} {}", annotation.rule, annotation.fingerprint,
                                static_cast<int>(annotation.level), annotation.is_known(),
                                annotation.paragraph.empty() ? annotation.message : "");
  for (const CiLocation& place : annotation.locations) {
    key += fmt::format("\n{} {} {}", place.line, place.column, place.file.path);
  }
  return key;
}

}  // namespace

CiOutcome CiReport::outcome() const {
  CiOutcome worst = CiOutcome::Pass;
  for (const CiResult& result : results) worst = std::max(worst, result.outcome);
  return worst;
}

std::string SharedAnnotation::seen_in() const {
  if (headings.empty()) return {};
  const Heading& first = *headings.front();
  const bool plain = first.settings.empty() && annotation->locations.front().file.is_input;
  if (plain) return {};
  return "seen in " + to_string(first) +
         (headings.size() > 1 ? fmt::format(" and {} more", headings.size() - 1) : "");
}

std::vector<SharedAnnotation> distinct_annotations(const CiReport& ci_report) {
  std::vector<SharedAnnotation> all;
  std::map<std::tuple<std::string, std::string, std::size_t>, std::size_t> places;
  for (const CiResult& result : ci_report.results) {
    std::map<std::string, std::size_t> repeats;  // those of one result never merge
    for (const Annotation& annotation : result.annotations) {
      const std::string key = identity_of(annotation);
      const auto [place, added] =
          places.try_emplace({result.heading.input, key, repeats[key]++}, all.size());
      if (added) all.push_back({&annotation});
      all[place->second].headings.push_back(&result.heading);
    }
  }
  for (const Annotation& annotation : ci_report.general) all.push_back({&annotation});
  return all;
}

}  // namespace streamproof::report
