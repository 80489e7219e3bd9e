// What a command found, in the terms that CI services share: results that pass or do not, and
// annotations at lines of a repository. SARIF, JUnit and GitHub's commands are all written from it.
// Nothing here is escaped, unless it says so.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/streamproof.hpp"
#include "checker/fix/text_edit.hpp"
#include "report/ci/repository.hpp"

namespace streamproof::report {

struct Mention {
  RepositoryFile file;
  std::uint32_t line = 0;  // 0 for the whole file
  std::uint32_t column = 0;
  std::string role;  // `the earlier operation`; it holds nothing that a user wrote
  std::string what;  // `all_reduce on reduction`
};

struct Annotation {
  enum class Level : std::uint8_t { Error, Warning, Note };
  enum class Age : std::uint8_t { Unknown, New, Unchanged };

  std::string rule;
  Level level = Level::Error;
  std::string headline;
  std::vector<Mention> mentions;  // it is shown at the first, which is always there
  std::string fingerprint;
  std::vector<std::string> notes;
  std::string help;
  std::string paragraph;           // a finding as a terminal shows it, in printable lines
  std::vector<fix::TextEdit> fix;  // of the first mention's file
  Age age = Age::Unknown;
  std::optional<std::string> excuse;  // the baseline's reason

  bool is_known() const { return excuse || age == Age::Unchanged; }
};

struct ReviewedResult {
  enum class Outcome : std::uint8_t { Pass, Incomplete, Fail, Refused };  // in order of weight

  Heading heading;
  Outcome outcome = Outcome::Pass;
  std::vector<Annotation> annotations;
  std::string text;  // the result as a terminal shows it, in printable lines
};

struct Review {
  std::string command;
  std::string version;
  std::vector<ReviewedResult> results;
  std::vector<Annotation> asides;  // of no result: stale baseline entries, deleted specs

  ReviewedResult::Outcome outcome() const;
};

// One annotation for all the combinations of a sweep that have it.
struct SharedAnnotation {
  const Annotation* annotation = nullptr;
  std::vector<const Heading*> headings;

  std::string seen_in() const;  // `seen in a.yaml [ranks=2] and 3 more`, or empty if that is plain
};

std::vector<SharedAnnotation> distinct_annotations(const Review& review);

std::string sarif(const Review& review);
std::string junit(const Review& review);
std::string github_commands(const Review& review);

}  // namespace streamproof::report
