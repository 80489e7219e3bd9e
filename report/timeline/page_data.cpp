
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "report/json/json.hpp"
#include "report/timeline/writers.hpp"

namespace streamproof::report::timeline {
namespace {

std::int64_t index_or_none(std::uint32_t id) {
  return id == kNone ? -1 : std::int64_t{id};
}

// Only `<` can end a script element or begin a comment in it, and in JSON it is always in a string.
std::string dump_for_script(const Json& json) {
  const std::string plain = json.dump();
  std::string safe;
  std::size_t from = 0;
  for (std::size_t at = plain.find('<'); at != std::string::npos; at = plain.find('<', from)) {
    safe.append(plain, from, at - from).append("\\u003c");
    from = at + 1;
  }
  return safe.append(plain, from);
}

// Bars and arrows are flat lists of numbers, which are a fraction of the size of objects.
std::string scene_data(const Scene& scene) {
  std::vector<std::int64_t> bars;
  for (const Bar& bar : scene.bars) {
    bars.insert(bars.end(), {bar.row, static_cast<int>(bar.kind), static_cast<int>(bar.completion),
                             bar.marked ? 1 : 0, bar.letter, bar.begin, bar.start - bar.begin,
                             bar.end - bar.begin, bar.name, bar.subtitle, bar.details,
                             index_or_none(bar.source)});
  }
  std::vector<std::int64_t> arrows;
  for (const Arrow& arrow : scene.arrows) {
    arrows.insert(arrows.end(), {static_cast<int>(arrow.kind), arrow.from.row, arrow.from.time,
                                 index_or_none(arrow.from.bar), arrow.to.row, arrow.to.time,
                                 index_or_none(arrow.to.bar), arrow.name, arrow.labelled ? 1 : 0,
                                 index_or_none(arrow.source)});
  }
  Json data{
      {"toScale", scene.to_scale},       {"begin", scene.begin},        {"end", scene.end},
      {"focusBegin", scene.focus_begin}, {"focusEnd", scene.focus_end}, {"rows", Json::array()},
      {"bands", Json::array()}};
  for (const Row& row : scene.rows) {
    data["rows"].push_back({{"group", row.group}, {"name", row.name}, {"memory", row.memory}});
  }
  for (const Band& band : scene.bands) {
    data["bands"].push_back({{"begin", band.begin},
                             {"end", band.end},
                             {"firstRow", band.first_row},
                             {"label", band.label}});
  }
  return fmt::format(R"({{"bars":[{}],"arrows":[{}],{})", fmt::join(bars, ","),
                     fmt::join(arrows, ","), dump_for_script(data).substr(1));
}

}  // namespace

std::string page_data(const Page& page) {
  Json sources = Json::array();
  for (const SourceListing& source : page.sources) {
    sources.push_back({{"place", source.place},
                       {"text", source.text},
                       {"line", source.line},
                       {"firstLine", source.first_line},
                       {"listing", source.listing}});
  }
  std::string json = "{\"texts\":" + dump_for_script(page.texts) +
                     ",\"sources\":" + dump_for_script(sources) + ",\"scenes\":[";
  const char* comma = "";
  for (const Section& section : page.sections) {
    for (const Figure& figure : section.figures) {
      for (const Scene& scene : figure.scenes)
        json += std::exchange(comma, ",") + scene_data(scene);
    }
  }
  return json + "]}";
}

}  // namespace streamproof::report::timeline
