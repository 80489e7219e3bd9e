#include "report/ci/finding_annotation.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "report/describe.hpp"
#include "report/explanation.hpp"

namespace streamproof::report {
namespace {

// The one that the headline blames comes first.
std::vector<std::pair<Operation, std::string>> roles_in(const Finding& finding) {
  constexpr std::size_t kMostOperations = 16;  // a cycle may go through every rank
  std::vector<std::pair<Operation, std::string>> roles;
  const std::vector<Operation>& ops = finding.ops;
  if (is_memory_fault(finding.kind) && ops.front() != ops.back()) {
    roles = {{ops.back(), "the later operation"}, {ops.front(), "the earlier operation"}};
  } else {
    const bool across_ranks = finding.hang || finding.kind == FindingKind::CommunicatorOrder;
    for (const Operation& op : ops) {
      if (roles.size() == kMostOperations) break;
      if (!roles.empty() && roles.back().first == op) continue;
      roles.emplace_back(op, across_ranks ? fmt::format("the call of rank {}", op.rank)
                                          : fmt::format("operation {}", roles.size() + 1));
    }
  }
  if (finding.free != kNone) roles.emplace_back(Operation{finding.rank, finding.free}, "the free");
  return roles;
}

}  // namespace

std::vector<Mention> mentions_of(const Schedule& run, const Operation& op, const std::string& role,
                                 const std::string& input, Repository& repository) {
  const OperationView view = describe(run, op);
  const bool work = run.program_of(op.rank).calls[op.call].is_work();
  const std::string what = work ? view.name + " on " + view.stream : view.name;
  const auto mention = [&](const Site& site, const std::string& as) {
    const RepositoryFile& file = repository.locate(site.line == 0 ? input : site.file, input);
    return Mention{file, site.line, site.column, as, what};
  };
  const Mention own = mention(view.site, role);
  for (const Site& caller : view.callers) {
    if (own.file.inside) break;
    const Mention outer = mention(caller, "the caller of " + role);
    if (outer.file.inside && outer.line > 0) return {outer, own};
  }
  return {own};
}

void anchor_mentions(std::vector<Mention>& mentions, const std::string& input,
                     Repository& repository) {
  const auto shown = std::find_if(mentions.begin(), mentions.end(), [](const Mention& mention) {
    return mention.file.inside || mention.file.is_input;
  });
  if (shown == mentions.end()) {
    mentions.insert(mentions.begin(), {repository.locate(input, input)});
  } else {
    std::rotate(mentions.begin(), shown, shown + 1);
  }
}

Annotation annotate_finding(const Finding& finding, const Advice& advice, const std::string& input,
                            Repository& repository) {
  const Explanation explanation = explain(finding);
  const bool error = is_error(finding.kind);
  Annotation annotation{std::string(to_string(finding.kind)),
                        error ? Annotation::Level::Error : Annotation::Level::Warning,
                        explanation.headline};
  for (const auto& [op, role] : roles_in(finding)) {
    for (Mention& mention : mentions_of(*finding.run, op, role, input, repository)) {
      annotation.mentions.push_back(std::move(mention));
    }
  }
  anchor_mentions(annotation.mentions, input, repository);
  annotation.fingerprint = fingerprint(finding);
  annotation.notes = explanation.notes;
  annotation.notes.insert(annotation.notes.end(), advice.notes.begin(), advice.notes.end());
  if (error) {
    for (const std::string& choices : describe_choices(finding)) {
      annotation.notes.push_back("choices: " + choices);
    }
  }
  annotation.help = advice.help.empty() ? explanation.help : advice.help;
  annotation.paragraph = findings_text({finding}, Style(), {{finding.cause, advice}});
  annotation.fix = advice.text_edits;
  return annotation;
}

}  // namespace streamproof::report
