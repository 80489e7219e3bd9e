#include <nlohmann/json.hpp>

#include "cli/inputs.hpp"
#include "cli/outputs.hpp"
#include "report/ci/reviewer.hpp"
#include "report/text/test_report.hpp"

namespace streamproof::cli {
namespace {

// One report, in its format.
class TrialReport {
 public:
  explicit TrialReport(Output& output) : output_(output), writer_(review_writer(output.format())) {}

  void add(const std::string& input, const Trial& trial) {
    if (writer_ != nullptr) {
      reviewer_.add_trial(input, trial);
    } else if (output_.format() == "json") {
      results_.push_back(report::trial_json(input, trial));
    } else {
      output_.write(report::trial_text(input, trial, output_.style()));
    }
  }

  void finish(const report::TrialCounts& counts) {
    output_.write(writer_ != nullptr           ? writer_(reviewer_.review())
                  : output_.format() == "json" ? report::json_document(std::move(results_))
                                               : report::trial_summary(counts));
  }

 private:
  Output& output_;
  ReviewWriter writer_;
  report::Reviewer reviewer_{"test", STREAMPROOF_VERSION};
  report::Json results_ = report::Json::array();
};

struct TestCommand {
  std::vector<std::string> paths;
  InputOptions input;
  CheckOptions options;
  Outputs outputs;

  ExitCode run(std::vector<Output>& reports) const {
    const spec::Settings settings = input.settings();
    std::vector<spec::Spec> specs;
    for (const std::string& path : paths) {
      for (const std::string& file : find_specs(path))
        specs.push_back(spec::Spec::load(file, input.limits));
    }
    require_known(settings, specs);

    report::TrialCounts counts{};
    std::vector<TrialReport> formats(reports.begin(), reports.end());
    for (const spec::Spec& spec : specs) {
      for (const Trial& trial : run_trials(spec, settings_for(spec, settings), options)) {
        ++counts[static_cast<std::size_t>(trial.outcome)];
        for (TrialReport& format : formats) format.add(spec.path(), trial);
      }
    }
    for (TrialReport& format : formats) format.finish(counts);
    const auto& [passed, failed, undecided] = counts;
    return failed > 0 ? ExitCode::Found : undecided > 0 ? ExitCode::NoAnswer : ExitCode::Fine;
  }
};

Action declare_test(Arguments& arguments) {
  const auto command = std::make_shared<TestCommand>();
  arguments.add("INPUT", command->paths, "specs, or folders of specs");
  command->outputs.declare(arguments, {"text", "json"});
  declare_budget(arguments, command->options);
  command->input.declare(arguments);
  return [command] {
    return command->outputs.run("test", [&](auto& reports) { return command->run(reports); });
  };
}

const Registration kTest({"test", "Hold each spec to its `expect` and its `cases`",
                          "streamproof test specs", declare_test});

}  // namespace
}  // namespace streamproof::cli
