#include "checker/machine/witness.hpp"
#include "cli/console.hpp"
#include "cli/inputs.hpp"
#include "report/witness_report.hpp"
#include "traces/counterexample/file.hpp"

namespace streamproof::cli {
namespace {

struct ShowArguments {
  std::string file;
  std::string format;
  bool all = false;
  Limits limits;
};

ExitCode run_show(const ShowArguments& given) {
  const Counterexample counterexample = traces::read_counterexample(given.file, given.limits);
  if (const std::optional<std::string> flaw = flaw_in_witness(counterexample)) {
    throw InputError({given.file}, "the witness of this counterexample does not hold: " + *flaw,
                     "`streamproof check` on this file judges its schedule afresh");
  }
  print(given.format == "json" ? report::witness_json(counterexample)
                               : report::witness_text(counterexample, output_style(), given.all));
  return ExitCode::Fine;
}

Action declare_show(Arguments& arguments) {
  const auto given = std::make_shared<ShowArguments>();
  arguments.add("FILE", given->file, "a file that --counterexamples wrote");
  arguments.add("--all", given->all, "print every step of a long witness");
  arguments.add_choice("--format", given->format, {"text", "json"}, "how to print it");
  Limits& limits = given->limits;
  for (Limit* limit : {&limits.memory_bytes, &limits.ranks, &limits.streams, &limits.operations}) {
    declare_limit(arguments, *limit);
  }
  return [given] { return run_show(*given); };
}

const Registration show_command({"show",
                                 "Print a counterexample's witness, a column for each stream",
                                 "streamproof show found/zero2-write-after-read-1f0c9a2b.json",
                                 declare_show});

}  // namespace
}  // namespace streamproof::cli
