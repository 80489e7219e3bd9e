#include <array>
#include <cmath>
#include <cstdlib>

#include <fmt/core.h>

#include "cli/flags.hpp"
#include "cli/interrupt.hpp"
#include "cli/outputs.hpp"

namespace streamproof::cli {
namespace {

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

struct ExploreCommand {
  std::vector<std::string> paths;
  bool no_reduction = false;
  std::string timeout;
  ExploreOptions search;
  InputFlags input;
  CounterexampleFolder counterexamples;
  Outputs outputs;

  void declare(Arguments& arguments) {
    arguments.add("INPUT", paths, "specs, folders of specs, recordings or counterexamples");
    outputs.declare<ExploreReport>(arguments);
    arguments.add("--no-reduction", no_reduction,
                  "visit every interleaving, not one of each class");
    arguments.add("--seed", search.seed, "visit random runs, the same ones for one seed");
    arguments.add("--max-classes", search.budget.visits,
                  "stop after this many classes, or runs with --no-reduction or --seed");
    arguments.add("--timeout", timeout, "stop each search after this many seconds");
    counterexamples.declare(arguments);
    input.declare(arguments);
  }

  ExitCode run() {
    search.reduce = !no_reduction;
    if (!timeout.empty()) search.budget.time = parse_explore_timeout(timeout);
    if (search.budget.visits == 0U) throw InputError({}, "--max-classes must be at least 1");
    if (search.seed && no_reduction) {
      throw InputError({}, "--seed samples runs and --no-reduction visits them all",
                       "give only one");
    }
    api::Options options = input.options();
    const std::vector<Input> inputs = api::load(paths, options);
    const InterruptGuard guard;
    options.cancelled = interrupted;
    ExitCode code = ExitCode::Fine;
    for (const Input& one : inputs) {
      const ExploreReport report = explore_with_progress(one, options);
      outputs.add(&report);
      counterexamples.add(report.heading, report.result.findings);
      code = worse(code, exit_code(report.result.verdict));
    }
    outputs.finish();
    counterexamples.write();
    return code;
  }

  ExploreReport explore_with_progress(const Input& one, const api::Options& options) const {
    ExploreProgress progress;
    ExploreOptions watched = search;
    watched.budget.go_on = [&](std::uint64_t visited) {
      progress.update(visited);
      return true;
    };
    return api::explore(one, watched, options);
  }
};

const Registration kExplore({"explore",
                             "Go through the interleavings, and say what they do to the data",
                             "streamproof explore specs/zero/zero2-before-5606.yaml --set ranks=1",
                             declare_command<ExploreCommand>});

}  // namespace
}  // namespace streamproof::cli
