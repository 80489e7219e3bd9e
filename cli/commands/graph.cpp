#include "cli/console.hpp"
#include "cli/flags.hpp"
#include "report/dot.hpp"

namespace streamproof::cli {
namespace {

struct GraphCommand {
  std::string path;
  InputFlags input;
  bool fold = false;

  void declare(Arguments& arguments) {
    arguments.add("INPUT", path, "a spec or a recording; choices take their first outcome");
    arguments.add("--fold", fold, "draw ranks that do the same only once");
    input.declare(arguments, false);
  }

  ExitCode run() const {
    for (const Input& one : api::load({path}, input.options())) {
      print(report::dot(*one.resolve(), to_string(one.heading), fold, one.limits));
    }
    return ExitCode::Fine;
  }
};

const Registration kGraph(
    {"graph", "Print the happens-before graph as DOT",
     "streamproof graph specs/zero/zero2-5606.yaml --set buckets=3 --fold | dot -Tsvg > graph.svg",
     declare_command<GraphCommand>});

}  // namespace
}  // namespace streamproof::cli
