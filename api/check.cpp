// `check`, with its baseline, and `test`.
#include <algorithm>
#include <filesystem>

#include "api/diagnostics/advice.hpp"
#include "api/internal.hpp"
#include "support/files.hpp"
#include "traces/baseline/file.hpp"

namespace streamproof {

bool CheckReport::fails() const {
  return std::ranges::any_of(result.findings,
                             [&](const Finding& found) { return strict || is_error(found.kind); });
}

namespace api {
namespace {

// Does nothing where the request names no baseline.
class BaselineFile {
 public:
  BaselineFile(const CheckRequest& request, std::span<const Input> inputs) : request_(request) {
    const std::string& path = request.baseline;
    if (path.empty()) return;
    folder_ = canonical_path(path).parent_path();
    std::set<std::string> names;
    for (const Input& input : inputs) names.insert(name_of(input));
    std::error_code error;
    const bool has_content =
        std::filesystem::is_regular_file(path, error) && !std::filesystem::is_empty(path, error);
    const bool fresh = request.write_baseline && !has_content;
    const Limits limits = inputs.empty() ? Limits() : inputs.front().limits;
    ledger_.emplace(fresh ? Baseline() : traces::read_baseline(path, limits), names);
  }

  // Takes the known findings out of the result.
  std::vector<KnownFinding> excuse(const Input& input, CheckResult& result) {
    if (!ledger_) return {};
    if (request_.write_baseline) {
      ledger_->accept(name_of(input), result, request_.strict,
                      [](const Finding& finding) { return diagnostic_of(finding).message; });
    }
    return ledger_->excuse(name_of(input), result);
  }

  // Only once every input has been checked.
  BaselineReport finish() const {
    if (!ledger_) return {};
    if (!request_.write_baseline) return {request_.baseline, ledger_->stale()};
    const Baseline baseline = ledger_->rewritten([&](const std::string& input) {
      std::error_code ignored;
      return std::filesystem::exists(folder_ / input, ignored);
    });
    write_file(request_.baseline, traces::baseline_json(baseline));
    std::uint64_t findings = 0;
    for (const BaselineEntry& entry : baseline) findings += entry.count;
    return {request_.baseline, {}, findings};
  }

 private:
  std::string name_of(const Input& input) const {
    return canonical_path(input.heading.input).lexically_proximate(folder_).string();
  }

  const CheckRequest& request_;
  std::filesystem::path folder_;  // entries name their inputs from here
  std::optional<BaselineLedger> ledger_;
};

}  // namespace

CheckReport check(const Input& input, const Options& options) {
  CheckReport only;
  check({&input, 1}, {}, options, [&](const CheckReport& report) { only = report; });
  return only;
}

BaselineReport check(std::span<const Input> inputs, const CheckRequest& request,
                     const Options& options, const ReportSink<CheckReport>& sink) {
  BaselineFile baseline(request, inputs);
  FixAdviser adviser;
  for (const Input& input : inputs) {
    CheckReport report{.input = input, .strict = request.strict};
    report.result = check_input(input, options);
    report.known = baseline.excuse(input, report.result);
    report.diagnostics = adviser.diagnostics(input, report.result, options);
    if (options.timelines && report.diagnostics.empty()) report.simulated = simulate_run(input);
    sink(report);
  }
  return baseline.finish();
}

TestSummary test(const std::vector<std::string>& paths, const Options& options,
                 const ReportSink<TestReport>& sink) {
  std::vector<spec::Spec> specs;
  for (const std::string& path : paths) {
    for (const std::string& file : find_specs(path, options)) {
      specs.push_back(spec::Spec::load(file, options.limits));
    }
  }
  require_known(options.settings, specs);
  TestSummary summary;
  for (const spec::Spec& spec : specs) {
    poll(options);
    for (const TestCase& trial :
         run_test_cases(spec, settings_for(spec, options.settings), check_options(options))) {
      ++(trial.outcome == TestCase::Status::Passed   ? summary.passed
         : trial.outcome == TestCase::Status::Failed ? summary.failed
                                                     : summary.undecided);
      sink({{spec.path(), trial.settings}, trial});
    }
  }
  return summary;
}

}  // namespace api
}  // namespace streamproof
