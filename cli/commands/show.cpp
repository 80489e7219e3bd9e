#include "cli/flags.hpp"
#include "cli/outputs.hpp"

namespace streamproof::cli {
namespace {

struct ShowCommand {
  std::string file;
  report::WitnessReport witness;
  Limits limits;
  Outputs outputs;

  void declare(Arguments& arguments) {
    arguments.add("FILE", file, "a file that --counterexamples wrote");
    arguments.add("--all", witness.whole, "print every step of a long witness");
    outputs.declare<report::WitnessReport>(arguments);
    for (Limit* limit :
         {&limits.memory_bytes, &limits.ranks, &limits.streams, &limits.operations}) {
      declare_limit(arguments, *limit);
    }
  }

  ExitCode run() {
    witness.counterexample = api::load_counterexample(file, limits);
    outputs.add(&witness);
    return ExitCode::Fine;
  }
};

const Registration kShow({"show", "Print a counterexample's witness, a column for each stream",
                          "streamproof show found/zero2-write-after-read-1f0c9a2b.json",
                          declare_command<ShowCommand>});

}  // namespace
}  // namespace streamproof::cli
