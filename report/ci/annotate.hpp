// Where in a repository a finding is shown, and in what words.
#pragma once

#include <string>
#include <vector>

#include "report/ci/ci_report.hpp"

namespace streamproof::report {

// The innermost frame that is in the repository, and then the call itself if that is another.
std::vector<CiLocation> locations_of(const DiagnosticPlace& place, const std::string& input,
                                     Repository& repository);

// Puts first the first that is in the repository. If none is, that is the input.
void put_repository_first(std::vector<CiLocation>& locations, const std::string& input,
                          Repository& repository);

Annotation annotate(const Diagnostic& diagnostic, const std::string& input, Repository& repository);

}  // namespace streamproof::report
