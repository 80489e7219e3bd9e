#include "cli/flags.hpp"
#include "cli/outputs.hpp"

namespace streamproof::cli {
namespace {

struct DiagnoseCommand {
  std::vector<std::string> dumps;
  Limits limits;
  Outputs outputs;

  void declare(Arguments& arguments) {
    arguments.add("DUMP", dumps, "the dumps of one job, as pickles or JSON, or their folder");
    outputs.declare<DiagnosisReport>(arguments);
    for (Limit* limit : {&limits.memory_bytes, &limits.ranks, &limits.steps, &limits.operations}) {
      declare_limit(arguments, *limit);
    }
  }

  ExitCode run() {
    const DiagnosisReport report = api::diagnose(dumps, limits);
    outputs.add(&report);
    return exit_code(report.result.verdict);
  }
};

const Registration kDiagnose({"diagnose",
                              "Name the ranks that hung a job, from its Flight Recorder dumps",
                              "streamproof diagnose /tmp/dumps", declare_command<DiagnoseCommand>});

}  // namespace
}  // namespace streamproof::cli
