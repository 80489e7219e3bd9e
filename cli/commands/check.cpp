#include <algorithm>

#include "cli/baseline.hpp"
#include "cli/check_formats.hpp"
#include "cli/counterexample_folder.hpp"
#include "cli/editing.hpp"
#include "cli/inputs.hpp"

namespace streamproof::cli {
namespace {

struct CheckCommand {
  std::vector<std::string> paths;
  InputOptions input_options;
  CheckOptions options;
  BaselineOptions baseline_options;
  CounterexampleFolder counterexamples;
  Outputs outputs;
  bool strict = false;

  ExitCode run(std::vector<Output>& reports) {
    std::vector<std::pair<Output*, std::unique_ptr<CheckFormat>>> formats;
    formats.reserve(reports.size());
    for (Output& output : reports) {
      formats.emplace_back(&output, make_check_format(output, {strict, baseline_options.read}));
    }
    ExitCode code = ExitCode::Fine;
    const std::vector<Input> inputs = load_inputs(paths, input_options);
    BaselineRun baseline(baseline_options, inputs, strict);
    FixAdviser adviser;
    for (const Input& input : inputs) {
      Checked checked{input, input.check(options)};
      checked.known = baseline.excuse(input, checked.result);
      checked.advice = adviser.advise(input, checked.result);
      counterexamples.add(input.heading, checked.result.findings);
      for (const auto& [output, format] : formats) output->write(format->add(checked));
      code = worse(code, exit_code(checked.result));
    }
    const std::vector<StaleEntry> stale = baseline.finish();
    for (const auto& [output, format] : formats) output->write(format->finish(stale));
    counterexamples.write();
    return code;
  }

  ExitCode exit_code(const CheckResult& result) const {
    const auto fails = [&](const Finding& finding) { return strict || is_error(finding.kind); };
    if (std::any_of(result.findings.begin(), result.findings.end(), fails)) return ExitCode::Found;
    return is_complete(result) ? ExitCode::Fine : ExitCode::NoAnswer;
  }
};

Action declare_check(Arguments& arguments) {
  const auto command = std::make_shared<CheckCommand>();
  arguments.add("INPUT", command->paths, "specs, folders of specs, recordings or profiler traces");
  command->outputs.declare(arguments, own_check_formats());
  arguments.add("--strict", command->strict, "fail on warnings too");
  command->counterexamples.declare(arguments);
  command->baseline_options.declare(arguments);
  declare_budget(arguments, command->options);
  command->input_options.declare(arguments);
  return [command] {
    return command->outputs.run("check", [&](auto& reports) { return command->run(reports); });
  };
}

const Registration kCheck(
    {"check", "Prove a schedule safe for every interleaving and choice, or report its faults",
     "streamproof check specs/zero/zero2-before-5606.yaml --set buckets=3", declare_check});

}  // namespace
}  // namespace streamproof::cli
