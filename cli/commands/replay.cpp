#include "report/replay.hpp"

#include <cstdlib>

#include <fmt/core.h>

#include "cli/console.hpp"
#include "cli/replay_jobs.hpp"
#include "replay/cpu/backend.hpp"
#include "replay/cuda/backend.hpp"
#include "report/timeline/page_builder.hpp"

namespace streamproof::cli {
namespace {

using replay::BackendError;

struct ReplaySettings {
  ReplayInputs inputs;
  replay::ReplayOptions options;
  std::string backend;
  std::string format;
  std::string rendezvous;
  bool no_launcher = false;
  double timeout = replay::Deadlines().run.count();
  double gate_timeout = replay::Deadlines().delay.count();
  double start_timeout = replay::Deadlines().start.count();
};

replay::Seconds checked_seconds(double value, std::string_view flag) {
  if (value > 0 && value <= 86'400) return replay::Seconds(value);
  throw InputError({}, fmt::format("{} takes seconds, above 0 and up to 86400", flag));
}

// Equal for equal work, so that ranks can tell that they were all given the same.
std::string signature_of(const std::vector<ReplayJob>& jobs, const ReplaySettings& settings) {
  Hash hash;
  hash.add(settings.backend).add(settings.options.repeat);
  hash.add(settings.options.full_size ? 1 : 0).add(settings.options.alone ? 1 : 0);
  for (const ReplayJob& job : jobs) {
    for (const report::Replayed& replayed : job.result.replays) {
      const replay::Forcing& forcing = replayed.outcome.forcing;
      hash.add(forcing.run->ranks.size()).add(forcing.rank).add(forcing.earlier).add(forcing.later);
      for (const auto& program : forcing.run->programs) hash.add(program->hash());
    }
  }
  return std::to_string(hash.value());
}

// All ranks fail alike if one does. A mistake is printed by the first rank that has it.
std::optional<std::vector<ReplayJob>> load_together(const ReplaySettings& settings,
                                                    replay::ProcessGroup& processes) {
  std::vector<ReplayJob> jobs;
  std::optional<InputError> mistake;
  try {
    jobs = load_replay_jobs(settings.inputs);
  } catch (const InputError& error) {
    mistake = error;
  }
  const std::vector<std::string> all =
      processes.gather(mistake ? "" : signature_of(jobs, settings));
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    if (!all[rank].empty()) continue;
    if (mistake && rank == processes.launch().rank) print_error(*mistake);
    return std::nullopt;
  }
  if (all == std::vector(all.size(), all[0])) return jobs;
  if (processes.leads()) print_error(InputError({}, "the ranks were not all given the same input"));
  return std::nullopt;
}

std::unique_ptr<replay::Backend> choose_backend(const std::string& name,
                                                replay::ProcessGroup& processes,
                                                const replay::Deadlines& deadlines) {
  try {
    if (name != "cpu") return replay::cuda::make_backend(processes, deadlines);
  } catch (const BackendError& error) {
    if (name == "cuda") throw BackendError(fmt::format("no CUDA back end: {}", error.what()));
  }
  return replay::cpu::make_backend(deadlines);
}

void require_a_process_for_each_rank(const std::vector<ReplayJob>& jobs,
                                     const replay::Launch& launch) {
  for (const ReplayJob& job : jobs) {
    for (const report::Replayed& replayed : job.result.replays) {
      const std::size_t ranks = replayed.outcome.forcing.run->ranks.size();
      if (launch.size == 1 || ranks <= launch.size) continue;
      throw InputError({job.result.against.value_or(job.result.heading).input},
                       fmt::format("this has {} ranks, and {} started {} processes", ranks,
                                   launch.launcher, launch.size));
    }
  }
}

ExitCode run_jobs(std::vector<ReplayJob> jobs, const ReplaySettings& settings,
                  replay::Backend& backend, bool prints) {
  replay::ReplayOptions options = settings.options;
  options.memory = settings.inputs.options.limits.memory_bytes;
  ExitCode code = ExitCode::Fine;
  std::vector<report::ReplayResult> results;
  for (ReplayJob& job : jobs) {
    report::ReplayResult& result = results.emplace_back(std::move(job.result));
    for (report::Replayed& replayed : result.replays) {
      replayed.outcome = replay::replay(replayed.outcome.forcing, backend, options);
      if (job.incomplete && replayed.outcome.reason == replay::VerdictReason::RanClean) {
        replayed.outcome.reason = replay::VerdictReason::CheckIncomplete;
      }
    }
    result.platform = backend.platform();
    result.full_size = options.full_size;
    if (result.verdict() == replay::ReplayVerdict::Confirmed) code = worse(code, ExitCode::Found);
    if (result.verdict() == replay::ReplayVerdict::Inconclusive)
      code = worse(code, ExitCode::NoAnswer);
    if (!prints || settings.format != "text") continue;
    print((results.size() > 1 ? "\n" : "") + report::replay_text(result, output_style()));
  }
  if (prints && settings.format == "json") print(report::replay_json(results));
  if (const auto medium = report::picture::medium_of(settings.format); medium && prints) {
    report::picture::PageBuilder page_builder(*medium, "replay");
    for (const report::ReplayResult& result : results) page_builder.add_replay(result);
    print(page_builder.write());
  }
  return code;
}

ExitCode replay_as_member(const ReplaySettings& settings, replay::ProcessGroup& processes,
                          const replay::Deadlines& deadlines) try {
  std::optional<std::vector<ReplayJob>> jobs = load_together(settings, processes);
  if (!jobs) return ExitCode::BadInput;
  const auto backend = choose_backend(settings.backend, processes, deadlines);
  const bool threads = backend->sees_standstill();
  if (threads && !processes.leads()) return ExitCode::Fine;  // rank 0 has a thread for everything
  if (!threads) require_a_process_for_each_rank(*jobs, processes.launch());
  return run_jobs(std::move(*jobs), settings, *backend, processes.leads());
} catch (const InputError& error) {
  if (processes.leads()) print_error(error);
  return ExitCode::BadInput;
} catch (const BackendError& error) {
  if (processes.leads()) print_error(InputError({}, error.what()));
  return ExitCode::NoAnswer;
}

ExitCode run_replay(const ReplaySettings& settings) try {
  const replay::Deadlines deadlines{checked_seconds(settings.timeout, "--timeout"),
                                    checked_seconds(settings.gate_timeout, "--gate-timeout"),
                                    checked_seconds(settings.start_timeout, "--start-timeout")};
  replay::ProcessGroup processes;
  if (!settings.no_launcher) {
    const auto launch = replay::find_launch(std::getenv, settings.rendezvous);
    if (launch) processes = replay::ProcessGroup(*launch, deadlines.start);
  }
  // A launcher ends the job when one rank fails, so none may leave before the report is out.
  ExitCode code = replay_as_member(settings, processes, deadlines);
  for (const std::string& other : processes.gather(std::to_string(static_cast<int>(code)))) {
    code = worse(code, static_cast<ExitCode>(std::stoi(other)));
  }
  return code;
} catch (const BackendError& error) {
  print_error(InputError({}, error.what()));
  return ExitCode::NoAnswer;
}

Action declare_replay(Arguments& arguments) {
  const auto settings = std::make_shared<ReplaySettings>();
  ReplayInputs& inputs = settings->inputs;
  arguments.add("INPUT", inputs.paths,
                "a counterexample, a spec, a folder of either, or a recording");
  arguments.add_choice("--backend", settings->backend, {"auto", "cpu", "cuda"},
                       "where to run; auto takes cuda if there is a GPU with NCCL");
  arguments.add("--against", inputs.against,
                "apply the forcing to this spec. --set goes to it, and to an INPUT that is a spec");
  arguments.add("--against-set", inputs.against_sets,
                "NAME=VALUE for the other spec only, which is INPUT itself without --against");
  arguments.add("--full-size", settings->options.full_size, "do not scale buffers down");
  arguments.add("--alone", settings->options.alone, "run only the affected rank");
  arguments.add("--repeat", settings->options.repeat, "force each finding so many times", 1,
                100'000);
  arguments.add("--timeout", settings->timeout,
                "seconds after which a child process's run has hung");
  arguments.add("--gate-timeout", settings->gate_timeout, "seconds that a gate waits on a GPU");
  arguments.add("--start-timeout", settings->start_timeout, "seconds for ranks and NCCL to start");
  arguments.add("--rendezvous", settings->rendezvous, "HOST:PORT of rank 0, under a launcher");
  arguments.add("--no-launcher", settings->no_launcher,
                "ignore the variables of torchrun, mpirun and srun");
  arguments.add_choice("--format", settings->format, {"text", "json", "html", "svg"},
                       "the form of the report");
  inputs.options.declare(arguments);
  declare_budget(arguments, inputs.check);
  return [settings] { return run_replay(*settings); };
}

const Registration kReplay({"replay", "Force a finding on real streams, and show the damage",
                            "streamproof replay specs/zero/zero2-before-5606.yaml",
                            declare_replay});

}  // namespace
}  // namespace streamproof::cli
