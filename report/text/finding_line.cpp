#include "report/text/finding_line.hpp"

#include <fmt/core.h>

#include "report/explanation.hpp"
#include "report/text/style.hpp"

namespace streamproof::report {

std::string place_of(const Site& site) {
  return site.line == 0 ? "" : file_and_line(site.file, site.line);
}

std::string place_of(const Finding& finding) {
  return finding.ops.empty() ? "" : place_of(describe(*finding.run, finding.ops.back()).site);
}

std::string finding_line(const Finding& finding) {
  const std::string place = place_of(finding);
  return printable(fmt::format("{}: {}{}{}", to_string(finding.kind), explain(finding).headline,
                               place.empty() ? "" : "  ", place));
}

}  // namespace streamproof::report
