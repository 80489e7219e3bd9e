#include "traces/baseline/occurrence_text.hpp"

#include <sstream>

#include <fmt/core.h>

namespace streamproof::traces {
namespace {

// `8,0:2,5:6` is 0, 1 and 5 out of 8.
std::string subset_text(const Subset& subset) {
  std::string text = std::to_string(subset.total);
  for (const auto& [begin, end] : subset.ranges) text += fmt::format(",{}:{}", begin, end);
  return text;
}

bool read_subset(std::istream& in, Subset& subset) {
  char mark = 0;
  if (!(in >> std::dec >> subset.total) || subset.total < 0) return false;
  for (std::int64_t last = -1; in.good() && in.peek() == ',';) {
    auto& [begin, end] = subset.ranges.emplace_back();
    in >> mark >> begin >> mark >> end;
    if (!in || begin <= last || end <= begin || end > subset.total) return false;
    last = end;
  }
  return true;
}

}  // namespace

std::string occurrence_text(const OccurrenceKey& key) {
  std::string text = subset_text(key.ranks) + " " + subset_text(key.bytes);
  for (const SiteUse& use : key.sites) {
    if (use.site.back().count == 0) {  // a circumstance, which has only a name
      text += fmt::format(" + {:08x} {}", use.site.front().hash, subset_text(use.calls));
      continue;
    }
    text += " |";
    for (const SiteKey& one : use.site)
      text += fmt::format(" {:08x}.{}/{}", one.hash, one.index, one.count);
    text += " " + subset_text(use.calls);
  }
  return text;
}

std::optional<OccurrenceKey> parse_occurrence(const std::string& text) {
  std::istringstream in(text);
  OccurrenceKey key;
  if (!read_subset(in, key.ranks) || !read_subset(in, key.bytes)) return std::nullopt;
  for (char mark = 0; in >> mark;) {
    SiteUse& use = key.sites.emplace_back();
    if (key.sites.size() > 3) {
      in >> std::hex >> use.site.front().hash;
      use.site.front().count = 1;
    } else {
      for (SiteKey& one : use.site) {
        in >> std::hex >> one.hash >> mark >> std::dec >> one.index >> mark >> one.count;
        if (!in || one.index >= one.count) return std::nullopt;
      }
    }
    if (!read_subset(in, use.calls)) return std::nullopt;
  }
  // Writing it again checks the marks between the numbers.
  if (key.sites.size() < 2 || occurrence_text(key) != text) return std::nullopt;
  return key;
}

}  // namespace streamproof::traces
