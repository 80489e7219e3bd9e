// JUnit XML: a suite for each input, and a case for each combination of its sweep.
#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "report/ci/ci_report.hpp"
#include "report/xml.hpp"

namespace streamproof::report {
namespace {

struct JunitCounts {
  std::size_t tests = 0;
  std::size_t failures = 0;
  std::size_t errors = 0;
  std::size_t skipped = 0;

  std::string attributes() const {
    return fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}")", tests, failures,
                       errors, skipped);
  }
};

class JunitWriter {
 public:
  explicit JunitWriter(const CiReport& ci_report) : name_("streamproof " + ci_report.command) {
    for (const CiResult& result : ci_report.results) add_result(result);
    for (const Annotation& annotation : ci_report.general) {
      add_skipped(name_, annotation.locations.front().file.path, annotation);
    }
  }

  std::string document() const {
    std::string text = fmt::format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"{}\" tests=\"{}\" "
        "failures=\"{}\" errors=\"{}\">\n",
        name_, total_.tests, total_.failures, total_.errors);
    for (const auto& [name, suite] : suites_) {
      text += fmt::format("  <testsuite name=\"{}\" {}>\n{}  </testsuite>\n", xml_text(name),
                          suite.counts.attributes(), suite.cases);
    }
    return text + "</testsuites>\n";
  }

 private:
  struct Suite {
    JunitCounts counts;
    std::string cases;
    std::map<std::string, std::size_t> names;
  };

  void add_result(const CiResult& result) {
    const std::string& input = result.heading.input;
    const std::string name = to_string(result.heading);
    const std::string text = xml_lines(result.text);
    if (result.outcome == CiOutcome::Pass) {
      add_case(input, name, nullptr, fmt::format("<system-out>{}</system-out>", text));
    } else {
      const bool failed = result.outcome == CiOutcome::Fail;
      add_case(
          input, name, failed ? &JunitCounts::failures : &JunitCounts::errors,
          fmt::format("<{0}{1}>{2}</{0}>", failed ? "failure" : "error", reason(result), text));
    }
    // Nobody opens a case that passed, so what it does not vouch for gets a case of its own.
    for (const Annotation& annotation : result.annotations) {
      const bool other_warning =
          annotation.level == AnnotationLevel::Warning && annotation.paragraph.empty();
      const bool known_error = annotation.level == AnnotationLevel::Error && annotation.is_known();
      if (other_warning || known_error) add_skipped(input, name, annotation);
    }
  }

  static std::string reason(const CiResult& result) {
    const auto fails = [](const Annotation& annotation) {
      return annotation.level == AnnotationLevel::Error && !annotation.is_known();
    };
    const std::vector<Annotation>& all = result.annotations;
    const auto first = std::find_if(all.begin(), all.end(), fails);
    if (first == all.end()) return {};
    const auto more = std::count_if(first + 1, all.end(), fails);
    return fmt::format(R"( type="{}" message="{}{}")", first->rule, xml_text(first->message),
                       more > 0 ? fmt::format(" (and {} more)", more) : "");
  }

  void add_skipped(const std::string& suite, const std::string& name,
                   const Annotation& annotation) {
    std::string message = annotation.message;
    if (annotation.suppression) message += "; the baseline's reason: " + *annotation.suppression;
    add_case(suite,
             fmt::format("{}: {}{}", name, annotation.is_known() ? "known " : "", annotation.rule),
             &JunitCounts::skipped, fmt::format("<skipped message=\"{}\"/>", xml_text(message)));
  }

  void add_case(const std::string& suite_name, std::string name, std::size_t JunitCounts::*count,
                const std::string& content) {
    Suite& suite = suites_[suite_name];
    // GitLab shows only one of the cases that share a name.
    if (const std::size_t seen = ++suite.names[name]; seen > 1) name += fmt::format(" ({})", seen);
    for (JunitCounts* counts : {&suite.counts, &total_}) {
      ++counts->tests;
      if (count != nullptr) ++(counts->*count);
    }
    suite.cases +=
        fmt::format("    <testcase classname=\"{}\" name=\"{}\">\n      {}\n    </testcase>\n",
                    name_, xml_text(name), content);
  }

  std::string name_;
  std::map<std::string, Suite> suites_;
  JunitCounts total_;
};

}  // namespace

std::string junit(const CiReport& ci_report) {
  return JunitWriter(ci_report).document();
}

}  // namespace streamproof::report
