#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/console.hpp"
#include "cli/editing.hpp"
#include "cli/inputs.hpp"
#include "cli/ratio.hpp"
#include "cli/stored_input.hpp"
#include "report/simulate_report.hpp"
#include "report/timeline/page_builder.hpp"
#include "support/files.hpp"
#include "support/suggest.hpp"

namespace streamproof::cli {
namespace {

struct SimulateArguments {
  std::vector<std::string> inputs;
  InputOptions input;
  CheckOptions check;
  SimulationReportOptions timing;
  std::optional<std::uint64_t> seed;
  std::string jitter;
  std::vector<std::string> scales;
  std::string format;
  std::vector<std::string> perfetto;  // a list, so that an empty name differs from none
};

Scale parse_scale(const std::vector<std::string>& settings) {
  Scale scale;
  for (const std::string& setting : settings) {
    const std::size_t equals = setting.find('=');
    const std::string name = setting.substr(0, equals);
    std::int64_t* factor = name == "communication" ? &scale.communication
                           : name == "compute"     ? &scale.compute
                           : name == "host"        ? &scale.host
                                                   : nullptr;
    if (factor == nullptr || equals == std::string::npos) {
      throw InputError(
          {},
          fmt::format("--scale takes communication=N, compute=N or host=N, and not `{}`", setting),
          factor == nullptr ? did_you_mean(name, {"communication", "compute", "host"}) : "");
    }
    *factor = parse_factor("--scale", setting.substr(equals + 1));
  }
  return scale;
}

SimulationReportOptions report_options(const SimulateArguments& arguments) {
  SimulationReportOptions options = arguments.timing;
  options.limits = arguments.input.limits;
  Timings& timings = options.simulate.timings;
  timings.scale = parse_scale(arguments.scales);
  timings.seed = arguments.seed.value_or(1);
  timings.jitter = !arguments.jitter.empty() ? parse_ratio("--jitter", arguments.jitter)
                   : options.runs > 1        ? kMillion / 10
                                             : 0;
  if (timings.jitter > kMillion) throw InputError({}, "--jitter cannot be more than 100%");
  options.seeded = arguments.seed || timings.jitter > 0 || options.runs > 1;
  return options;
}

ExitCode run_simulate(const SimulateArguments& arguments) {
  using report::picture::PageBuilder;
  SimulationReportOptions options = report_options(arguments);
  if (arguments.perfetto.size() > 1 ||
      (!arguments.perfetto.empty() && arguments.perfetto[0].empty())) {
    throw InputError({}, "--perfetto takes one file");
  }
  for (const std::string& file : arguments.perfetto) require_room_for_report(file);
  std::optional<PageBuilder> pictures;
  std::optional<PageBuilder> trace;
  if (const auto medium = report::picture::medium_of(arguments.format))
    pictures.emplace(*medium, "simulate");
  if (!arguments.perfetto.empty()) trace.emplace(report::picture::Medium::Perfetto, "simulate");
  options.simulate.keep_timeline = pictures || trace;
  FixAdviser adviser;
  report::Json results = report::Json::array();
  const char* gap = "";
  for (const Input& input : load_inputs(arguments.inputs, arguments.input)) {
    if (input.schedule && !input.schedule->has_durations()) {
      throw InputError({input.heading.input}, "a Flight Recorder dump holds no run to simulate",
                       "`streamproof diagnose` reads these");
    }
    const auto source = [&](const spec::Chooser& chooser) { return input.resolve(chooser); };
    const SimulationReport result =
        report_simulation(source, input.check(arguments.check), options);
    if (trace) trace->add_simulation(input.heading, result, {});
    if (pictures) {
      if (input.spec) pictures->add_file(input.heading.input, input.spec->text());
      pictures->add_simulation(input.heading, result, adviser.advise(input, result.check));
    } else if (arguments.format == "json") {
      results.push_back(report::simulate_json(input.heading, result));
    } else {
      print(std::exchange(gap, "\n") +
            report::simulate_text(input.heading, result, output_style()));
    }
  }
  if (arguments.format == "json") print(report::json_document(std::move(results)));
  if (pictures) print(pictures->write());
  if (trace) write_file(arguments.perfetto[0], trace->write());
  return ExitCode::Fine;
}

Action declare_simulate(Arguments& arguments) {
  const auto values = std::make_shared<SimulateArguments>();
  arguments.add("INPUT", values->inputs,
                "a spec, a folder of them, a recording or profiler traces");
  arguments.add("--seed", values->seed, "take choices, and any jitter, from this seed");
  arguments.add("--jitter", values->jitter,
                "move each duration by up to this much, such as 10% (the default with --runs)");
  arguments.add("--runs", values->timing.runs, "run with this many seeds, and count what fires", 1,
                1'000'000);
  arguments.add("--scale", values->scales,
                "multiply times: communication=2, compute=0.5 or host=2");
  arguments.add("--rerun-budget", values->timing.simulate.budget,
                "calls to simulate again for the costs of waits, and for the thresholds of races");
  arguments.add_choice("--format", values->format, {"text", "json", "html", "svg"},
                       "the form of the report");
  arguments.add("--perfetto", values->perfetto,
                "write the run to this file too, as a trace that Perfetto opens");
  declare_budget(arguments, values->check);
  values->input.declare(arguments);
  return [values] { return run_simulate(*values); };
}

const Registration kSimulate({"simulate", "Run a schedule on a virtual clock",
                              "streamproof simulate specs/zero/zero2-5606.yaml --set comm=5ms",
                              declare_simulate});

}  // namespace
}  // namespace streamproof::cli
