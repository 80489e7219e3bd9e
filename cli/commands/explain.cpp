
#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/guide.hpp"
#include "report/ci/rules.hpp"
#include "report/text/table.hpp"
#include "report/text/text.hpp"
#include "report/words/check_words.hpp"
#include "support/suggest.hpp"
#include "support/text.hpp"

namespace streamproof::cli {
namespace {

std::string list_of_kinds() {
  std::vector<std::vector<std::string>> rows;
  for (const std::string_view name : kFindingKindNames) {
    const FindingKind kind = parse_finding_kind(name).value();
    rows.push_back({std::string(name), std::string(report::severity_of(kind)),
                    std::string(guide_to(kind).summary)});
  }
  return "`streamproof explain KIND` says more about each of these.\n\n" + report::table_text(rows);
}

std::string set_in(std::string_view example) {
  std::string text;
  for (const std::string_view line : split_lines(example)) {
    text.append(line == "\n" ? "" : "    ").append(line);
  }
  return text;
}

std::string explanation_of(FindingKind kind, const report::Style& style) {
  using report::Tone;
  const KindGuide guide = guide_to(kind);

  return fmt::format("{}: {}\n\n{}\n{}\n\n{}\n{}\n\n{}", report::finding_label(kind, style),
                     style(Tone::Strong, guide.summary), guide.prose, style(Tone::Error, "Bad:"),
                     set_in(guide.bad), style(Tone::Good, "Good:"), set_in(guide.good));
}

// What a report for CI can name besides findings, such as `lost-overlap`.
const report::CiRule* other_rule(std::string_view name) {
  for (const report::CiRule& rule : report::ci_rules()) {
    if (rule.id == name && !parse_finding_kind(name)) return &rule;
  }
  return nullptr;
}

struct ExplainCommand {
  std::string name;
  std::string show;

  void declare(Arguments& arguments) {
    arguments.add("[KIND]", name, "as in `error[KIND]`; without one, the kinds are listed");
    arguments.add_choice("--show", show, {"all", "bad", "good"},
                         "`bad` and `good` print that example alone, to be saved and run");
  }

  ExitCode run() const {
    if (name.empty() && show == "all") {
      print(list_of_kinds());
    } else if (const report::CiRule* rule = other_rule(name); rule != nullptr && show == "all") {
      print(fmt::format("{}[{}]: {}\n\n{}\n{}\n", rule->level, rule->id, rule->title,
                        rule->description, rule->help));
    } else if (show == "all") {
      print(explanation_of(kind(), output_style()));
    } else {
      print(show == "bad" ? guide_to(kind()).bad : guide_to(kind()).good);
    }
    return ExitCode::Fine;
  }

  FindingKind kind() const {
    if (const std::optional<FindingKind> known = parse_finding_kind(name)) return *known;
    const std::string nearest =
        did_you_mean(name, {kFindingKindNames.begin(), kFindingKindNames.end()});
    throw InputError(
        {}, name.empty() ? "--show needs a KIND" : fmt::format("`{}` is no kind of finding", name),
        nearest.empty() ? "`streamproof explain` lists the kinds" : nearest);
  }
};

const Registration kExplain({"explain", "Explain a kind of finding, with a bad and a good example",
                             "streamproof explain write-after-read",
                             declare_command<ExplainCommand>});

}  // namespace
}  // namespace streamproof::cli
