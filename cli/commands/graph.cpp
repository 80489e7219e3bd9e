#include "cli/console.hpp"
#include "cli/inputs.hpp"
#include "report/dot.hpp"

namespace streamproof::cli {
namespace {

struct GraphCommand {
  std::string path;
  InputOptions input_options;
  bool fold = false;

  ExitCode run() const {
    for (const Input& input : load_inputs({path}, input_options)) {
      const std::shared_ptr<const Schedule> schedule = input.resolve();
      const Matching matching(*schedule, fold ? SymmetryClasses::of(*schedule)
                                              : SymmetryClasses::singletons(*schedule));
      const HappensBefore graph(*schedule, matching, input.limits.operations);
      print(report::dot(graph, report::to_string(input.heading)));
    }
    return ExitCode::Fine;
  }
};

Action declare_graph(Arguments& arguments) {
  const auto command = std::make_shared<GraphCommand>();
  arguments.add("INPUT", command->path, "a spec or a recording; choices take their first outcome");
  arguments.add("--fold", command->fold, "draw ranks that do the same only once");
  command->input_options.declare(arguments);
  return [command] { return command->run(); };
}

const Registration kGraph(
    {"graph", "Print the happens-before graph as DOT",
     "streamproof graph specs/zero/zero2-5606.yaml --set buckets=3 --fold | dot -Tsvg > graph.svg",
     declare_graph});

}  // namespace
}  // namespace streamproof::cli
