// Workflow commands, which GitHub shows as annotations. A user's text appears only within one.

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "api/diagnostics/describe.hpp"
#include "report/ci/ci_report.hpp"
#include "report/text/style.hpp"

namespace streamproof::report {
namespace {

std::string workflow_escaped(std::string_view text, std::string_view special) {
  std::string out;
  for (const char c : text) {
    const bool plain = special.find(c) == std::string_view::npos;
    out += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<int>(c));
  }
  return out;
}

// The runner takes this for the start of a command anywhere in a line.
std::string without_old_commands(std::string text) {
  for (std::size_t at = text.find("##["); at != std::string::npos; at = text.find("##[", at)) {
    text.replace(at, 3, "##\\x5b");
  }
  return text;
}

// A known finding is a notice, and so takes none of the few places for errors and warnings.
AnnotationLevel workflow_level(const SharedAnnotation& shared) {
  return shared.annotation->is_known() ? AnnotationLevel::Note : shared.annotation->level;
}

std::string workflow_message(const SharedAnnotation& shared) {
  const Annotation& annotation = *shared.annotation;
  const CiLocation& where = annotation.locations.front();
  std::string text = annotation.paragraph;
  if (text.empty()) {
    // The log shows the message and not the properties.
    const std::string place = file_and_line(where.file.path, where.line);
    text = printable((place.empty() ? "" : place + ": ") + annotation.message) + "\n";
    for (const std::string& note : annotation.notes) text += "  " + printable(note) + "\n";
    if (!annotation.help.empty()) text += "  help: " + printable(annotation.help) + "\n";
  }
  while (text.ends_with('\n')) text.pop_back();
  if (const std::string seen = shared.seen_in(); !seen.empty()) text += "\n  " + printable(seen);
  if (annotation.suppression)
    text += "\n  the baseline's reason: " + printable(*annotation.suppression);
  return workflow_escaped(without_old_commands(text), "%\n");
}

std::string workflow_command(const SharedAnnotation& shared) {
  constexpr std::array kCommands{"error", "warning", "notice"};
  const Annotation& annotation = *shared.annotation;
  const CiLocation& where = annotation.locations.front();
  std::string place;
  // A path that would have to be altered names no file.
  if (where.file.inside && without_old_commands(printable(where.file.path)) == where.file.path) {
    place = "file=" + workflow_escaped(where.file.path, "%:,") + ",";
    if (where.line > 0) place += fmt::format("line={},", where.line);
    if (where.line > 0 && where.column > 0) place += fmt::format("col={},", where.column);
  }
  return fmt::format("::{} {}title=streamproof {}{}::{}\n",
                     kCommands[static_cast<std::size_t>(workflow_level(shared))], place,
                     annotation.rule, annotation.is_known() ? " (known)" : "",
                     workflow_message(shared));
}

std::string workflow_summary(const CiReport& ci_report) {
  constexpr std::array<std::string_view, 5> kWords{"passed", "incomplete", "failed", "refused",
                                                   "passed with a caveat or a known finding"};
  std::array<std::size_t, kWords.size()> counts{};
  for (const CiResult& result : ci_report.results) {
    const bool qualified = result.outcome == CiOutcome::Pass &&
                           std::any_of(result.annotations.begin(), result.annotations.end(),
                                       [](const Annotation& each) {
                                         return each.is_known() || each.paragraph.empty();
                                       });
    ++counts[qualified ? kWords.size() - 1 : static_cast<std::size_t>(result.outcome)];
  }
  std::vector<std::string> parts;
  for (const std::size_t k : {3, 2, 1, 4, 0}) {
    if (counts[k] > 0) parts.push_back(fmt::format("{} {}", counts[k], kWords[k]));
  }
  return fmt::format("streamproof {}: {}\n", ci_report.command,
                     parts.empty() ? "nothing to judge" : join(parts, ", "));
}

}  // namespace

std::string github_commands(const CiReport& ci_report) {
  std::vector<SharedAnnotation> annotations = distinct_annotations(ci_report);
  std::stable_sort(annotations.begin(), annotations.end(), [](const auto& a, const auto& b) {
    return workflow_level(a) < workflow_level(b);
  });
  std::string text;
  for (const SharedAnnotation& shared : annotations) text += workflow_command(shared);
  return text + workflow_summary(ci_report);
}

std::string without_workflow_commands(std::string_view lines) {
  std::string out;
  for (const std::string_view line : split_lines(lines)) {
    // The runner skips any Unicode space before `::`, and so this skips all that is not ASCII.
    const auto first =
        std::find_if(line.begin(), line.end(), [](char c) { return c > ' ' && c < 0x7f; });
    if (first != line.end() && *first == ':') out += "> ";
    out += without_old_commands(std::string(line));
  }
  return out;
}

}  // namespace streamproof::report
