#include "checker/explore/explore.hpp"

#include <array>
#include <cmath>
#include <cstdlib>

#include <fmt/core.h>

#include "cli/console.hpp"
#include "cli/counterexample_folder.hpp"
#include "cli/exit_codes.hpp"
#include "cli/inputs.hpp"
#include "cli/interrupt.hpp"
#include "report/explore_report.hpp"

namespace streamproof::cli {
namespace {

struct ExploreArguments {
  std::vector<std::string> inputs;
  InputOptions input;
  std::string format;
  bool no_reduction = false;
  std::string timeout;
  ExploreOptions search;
  CounterexampleFolder counterexamples;
};

// A line on a terminal that is written over, and wiped at the end.
class ExploreProgress {
 public:
  ExploreProgress() = default;
  ExploreProgress(const ExploreProgress&) = delete;
  ExploreProgress& operator=(const ExploreProgress&) = delete;
  ~ExploreProgress() {
    if (shown_ != began_) print_note("\r\x1b[K");
  }

  void update(std::uint64_t visited) {
    const auto now = std::chrono::steady_clock::now();
    if (!on_terminal_ || now - shown_ < std::chrono::milliseconds(200)) return;
    shown_ = now;
    print_note(fmt::format("\rexploring: {} visited in {:.1f} s; Ctrl-C stops and reports\x1b[K",
                           visited, std::chrono::duration<double>(now - began_).count()));
  }

 private:
  bool on_terminal_ = error_is_terminal();
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point shown_ = began_;
};

// Seconds, or a number with a unit.
std::chrono::duration<double> parse_explore_timeout(const std::string& text) {
  constexpr std::array<std::pair<std::string_view, double>, 5> kUnits{
      {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}}};
  char* rest = nullptr;
  const double number = std::strtod(text.c_str(), &rest);
  for (const auto& [unit, seconds] : kUnits) {
    if (rest == unit && std::isfinite(number) && number > 0) {
      return std::chrono::duration<double>(number * seconds);
    }
  }
  throw InputError({}, fmt::format("--timeout needs a positive time, not `{}`", text),
                   "give seconds, or a time such as 500ms, 30s, 5m or 1h");
}

ExploreOptions explore_options(const ExploreArguments& given) {
  ExploreOptions options = given.search;
  options.reduce = !given.no_reduction;
  if (!given.timeout.empty()) options.budget.time = parse_explore_timeout(given.timeout);
  if (options.budget.visits == 0U) throw InputError({}, "--max-classes must be at least 1");
  if (options.seed && given.no_reduction) {
    throw InputError({}, "--seed samples runs and --no-reduction visits them all", "give only one");
  }
  return options;
}

ExploreResult explore_input(const Input& input, ExploreOptions options) {
  ExploreProgress progress;
  options.budget.go_on = [&](std::uint64_t visited) {
    progress.update(visited);
    return !interrupted();
  };
  return input.spec ? explore(input.spec->instantiate(input.heading.settings), options)
                    : explore(input.schedule, input.limits, options);
}

ExitCode run_explore(ExploreArguments& given) {
  const ExploreOptions options = explore_options(given);
  const std::vector<Input> inputs = load_inputs(given.inputs, given.input);
  const InterruptGuard guard;
  std::vector<report::Explored> results;
  ExitCode code = ExitCode::Fine;
  for (const Input& input : inputs) {
    ExploreResult found{.verdict = Verdict::Incomplete,
                        .ending = explorer::StopReason::Interrupted};
    if (!interrupted()) found = explore_input(input, options);
    results.push_back({input.heading, std::move(found)});
    const ExploreResult& result = results.back().result;
    if (given.format == "text") print(report::explore_text(results.back(), output_style()));
    given.counterexamples.add(input.heading, result.findings);
    code = worse(code, exit_code_of(result.verdict));
  }
  if (given.format == "json") print(report::explore_json(results));
  given.counterexamples.write();
  return code;
}

Action declare_explore(Arguments& arguments) {
  const auto given = std::make_shared<ExploreArguments>();
  arguments.add("INPUT", given->inputs, "specs, folders of specs, recordings or counterexamples");
  arguments.add_choice("--format", given->format, {"text", "json"}, "how to print the results");
  arguments.add("--no-reduction", given->no_reduction,
                "visit every interleaving, not one of each class");
  arguments.add("--seed", given->search.seed, "visit random runs, the same ones for one seed");
  arguments.add("--max-classes", given->search.budget.visits,
                "stop after this many classes, or runs with --no-reduction or --seed");
  arguments.add("--timeout", given->timeout, "stop each search after this many seconds");
  given->counterexamples.declare(arguments);
  declare_budget(arguments, given->search.choices);
  given->input.declare(arguments);
  return [given] { return run_explore(*given); };
}

const Registration explore_command(
    {"explore", "Go through the interleavings, and say what they do to the data",
     "streamproof explore specs/zero/zero2-before-5606.yaml --set ranks=1", declare_explore});

}  // namespace
}  // namespace streamproof::cli
