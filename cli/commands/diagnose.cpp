#include "checker/diagnose/diagnose.hpp"

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/exit_codes.hpp"
#include "cli/inputs.hpp"
#include "report/diagnosis.hpp"
#include "traces/flight_recorder/dumps.hpp"

namespace streamproof::cli {
namespace {

struct DiagnoseArguments {
  std::vector<std::string> dumps;
  std::string format;
  Limits limits;
};

ExitCode run_diagnose(const DiagnoseArguments& given) {
  const HungJob job = traces::read_dumps(given.dumps, given.limits);
  const Diagnosis diagnosis = diagnose(job);
  print(given.format == "json" ? report::diagnosis_json(job, diagnosis)
                               : report::diagnosis_text(job, diagnosis, output_style()));
  return exit_code_of(diagnosis.verdict);
}

Action declare_diagnose(Arguments& arguments) {
  const auto given = std::make_shared<DiagnoseArguments>();
  arguments.add("DUMP", given->dumps, "the dumps of one job, as pickles or JSON, or their folder");
  arguments.add_choice("--format", given->format, {"text", "json"}, "the form of the report");
  Limits& limits = given->limits;
  for (Limit* limit : {&limits.memory_bytes, &limits.ranks, &limits.steps, &limits.operations}) {
    declare_limit(arguments, *limit);
  }
  return [given] { return run_diagnose(*given); };
}

const Registration kDiagnose({"diagnose",
                              "Name the ranks that hung a job, from its Flight Recorder dumps",
                              "streamproof diagnose /tmp/dumps", declare_diagnose});

}  // namespace
}  // namespace streamproof::cli
