#include "report/ci/annotate.hpp"

#include <algorithm>

#include "report/text/text.hpp"

namespace streamproof::report {
std::vector<CiLocation> locations_of(const DiagnosticPlace& place, const std::string& input,
                                     Repository& repository) {
  const auto location_at = [&](const SourceLocation& site, const std::string& as) {
    const RepositoryFile& file = repository.locate(site.line == 0 ? input : site.file, input);
    return CiLocation{file, site.line, site.column, as, place.what};
  };
  const CiLocation own = location_at(place.site, place.role);
  for (const SourceLocation& caller : place.callers) {
    if (own.file.inside) break;
    const CiLocation outer = location_at(caller, "the caller of " + place.role);
    if (outer.file.inside && outer.line > 0) return {outer, own};
  }
  return {own};
}

void put_repository_first(std::vector<CiLocation>& locations, const std::string& input,
                          Repository& repository) {
  const auto shown = std::find_if(locations.begin(), locations.end(), [](const CiLocation& place) {
    return place.file.inside || place.file.is_input;
  });
  if (shown == locations.end()) {
    locations.insert(locations.begin(), {repository.locate(input, input)});
  } else {
    std::rotate(locations.begin(), shown, shown + 1);
  }
}

Annotation annotate(const Diagnostic& diagnostic, const std::string& input,
                    Repository& repository) {
  const bool error = is_error(diagnostic.kind);
  Annotation annotation{std::string(to_string(diagnostic.kind)),
                        error ? AnnotationLevel::Error : AnnotationLevel::Warning,
                        diagnostic.message};
  for (const DiagnosticPlace& place : diagnostic.places) {
    std::ranges::move(locations_of(place, input, repository),
                      std::back_inserter(annotation.locations));
  }
  put_repository_first(annotation.locations, input, repository);
  annotation.fingerprint = fingerprint(diagnostic.finding);
  annotation.notes = diagnostic.notes;
  if (error) std::ranges::copy(diagnostic.conditions, std::back_inserter(annotation.notes));
  annotation.help = diagnostic.help;
  annotation.paragraph = diagnostics_text({&diagnostic, 1}, Style());
  annotation.fix = diagnostic.edits;
  return annotation;
}

}  // namespace streamproof::report
