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
#include "report/words/check_words.hpp"

namespace streamproof::report {

struct CiLocation {
  RepositoryFile file;
  std::uint32_t line = 0;  // 0 for the whole file
  std::uint32_t column = 0;
  std::string role;  // `the earlier operation`; it holds nothing that a user wrote
  std::string what;  // `all_reduce on reduction`
};

struct Annotation {
  enum class BaselineState : std::uint8_t { Unknown, New, Unchanged };

  std::string rule;
  AnnotationLevel level = AnnotationLevel::Error;
  std::string message;
  std::vector<CiLocation> locations;  // it is shown at the first, which is always there
  std::string fingerprint;
  std::vector<std::string> notes;
  std::string help;
  std::string paragraph;           // a finding as a terminal shows it, in printable lines
  std::vector<fix::TextEdit> fix;  // of the first location's file
  BaselineState baseline_state = BaselineState::Unknown;
  std::optional<std::string> suppression;  // the baseline's reason

  bool is_known() const { return suppression || baseline_state == BaselineState::Unchanged; }
};

enum class CiOutcome : std::uint8_t { Pass, Incomplete, Fail, Refused };  // in order of weight

struct CiResult {
  Heading heading;
  CiOutcome outcome = CiOutcome::Pass;
  std::vector<Annotation> annotations;
  std::string text;  // the result as a terminal shows it, in printable lines
};

struct CiReport {
  std::string command;
  std::string version;
  std::vector<CiResult> results;
  std::vector<Annotation> general;  // of no result: stale baseline entries, deleted specs

  CiOutcome outcome() const;
};

// One annotation for all the combinations of a sweep that have it.
struct SharedAnnotation {
  const Annotation* annotation = nullptr;
  std::vector<const Heading*> headings;

  std::string seen_in() const;  // `seen in a.yaml [ranks=2] and 3 more`, or empty if that is plain
};

std::vector<SharedAnnotation> distinct_annotations(const CiReport& ci_report);

std::string sarif(const CiReport& ci_report);
std::string junit(const CiReport& ci_report);
std::string github_commands(const CiReport& ci_report);

// Printable lines for a job's log, in none of which GitHub's runner will see a command.
std::string without_workflow_commands(std::string_view lines);

}  // namespace streamproof::report
