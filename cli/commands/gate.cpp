#include <fmt/core.h>

#include "cli/flags.hpp"
#include "cli/outputs.hpp"

namespace streamproof::cli {
namespace {

struct GateCommand {
  std::vector<std::string> paths;
  std::vector<std::string> base;  // a list, so that an empty ref differs from none
  std::string max_slowdown = "5%";
  GateOptions bounds;
  InputFlags input;
  Outputs outputs;

  void declare(Arguments& arguments) {
    arguments.add("PATH", paths, "OLD and NEW; with --base, the paths to judge");
    arguments.add("--base", base, "take OLD from this git commit, branch or tag");
    arguments.add("--max-slowdown", max_slowdown, "how much longer the step may take");
    arguments.add("--timing-only", bounds.timing_only,
                  "let profiler traces pass, though races cannot be checked in them");
    outputs.declare<GateReport>(arguments);
    input.declare(arguments);
  }

  ExitCode run() {
    bounds.max_slowdown = parse_ratio("--max-slowdown", max_slowdown);
    if (base.empty() && paths.size() != 2) {
      throw InputError({}, fmt::format("gate compares two inputs, and was given {}", paths.size()),
                       "write `gate OLD NEW`, or `gate --base GIT_REF PATH...`");
    }
    if (base.size() > 1) throw InputError({}, "--base takes one commit");
    const api::Options options = outputs.with_needs(input.options());
    const GateReport report = base.empty() ? api::gate(paths[0], paths[1], bounds, options)
                                           : api::gate_since(base[0], paths, bounds, options);
    outputs.add(&report);
    return exit_code(report.outcome() == GateOutcome::Fail, report.outcome() == GateOutcome::Pass);
  }
};

const Registration kGate({"gate", "Judge a change: new findings, step time and overlap",
                          "streamproof gate --base origin/main specs --format markdown",
                          declare_command<GateCommand>});

}  // namespace
}  // namespace streamproof::cli
