#include "report/ci/finding_annotation.hpp"

#include <algorithm>

#include "report/text/text.hpp"

namespace streamproof::report {
std::vector<Mention> mentions_of(const Place& place, const std::string& input,
                                 Repository& repository) {
  const auto mention = [&](const Site& site, const std::string& as) {
    const RepositoryFile& file = repository.locate(site.line == 0 ? input : site.file, input);
    return Mention{file, site.line, site.column, as, place.what};
  };
  const Mention own = mention(place.site, place.role);
  for (const Site& caller : place.callers) {
    if (own.file.inside) break;
    const Mention outer = mention(caller, "the caller of " + place.role);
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

Annotation annotate(const Diagnostic& diagnostic, const std::string& input,
                    Repository& repository) {
  const bool error = is_error(diagnostic.kind);
  Annotation annotation{std::string(to_string(diagnostic.kind)),
                        error ? Annotation::Level::Error : Annotation::Level::Warning,
                        diagnostic.message};
  for (const Place& place : diagnostic.places) {
    std::ranges::move(mentions_of(place, input, repository),
                      std::back_inserter(annotation.mentions));
  }
  anchor_mentions(annotation.mentions, input, repository);
  annotation.fingerprint = fingerprint(diagnostic.finding);
  annotation.notes = diagnostic.notes;
  if (error) std::ranges::copy(diagnostic.conditions, std::back_inserter(annotation.notes));
  annotation.help = diagnostic.help;
  annotation.paragraph = diagnostics_text({&diagnostic, 1}, Style());
  annotation.fix = diagnostic.edits;
  return annotation;
}

}  // namespace streamproof::report
