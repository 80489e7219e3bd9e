#include "replay/cluster/launch.hpp"

#include <array>

#include <fmt/core.h>

#include "support/error.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"

namespace streamproof::replay {
namespace {

// The names of a launcher's variables.
struct Launcher {
  const char* name;
  const char* rank;
  const char* size;
  const char* local_rank;
  const char* local_size;
  std::array<const char*, 2> job;
};

// The innermost first: srun may start torchrun or mpirun.
constexpr std::array<Launcher, 5> kLaunchers{{
    {"torchrun",
     "RANK",
     "WORLD_SIZE",
     "LOCAL_RANK",
     "LOCAL_WORLD_SIZE",
     {"MASTER_PORT", "TORCHELASTIC_RUN_ID"}},
    {"mpirun",
     "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE",
     {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"}},
    {"mpirun",
     "PMI_RANK",
     "PMI_SIZE",
     "MPI_LOCALRANKID",
     "MPI_LOCALNRANKS",
     {"SLURM_JOB_ID", "PBS_JOBID"}},
    {"srun",
     "SLURM_PROCID",
     "SLURM_STEP_NUM_TASKS",
     "SLURM_LOCALID",
     "SLURM_STEP_TASKS_PER_NODE",
     {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
    {"srun",
     "SLURM_PROCID",
     "SLURM_NTASKS",
     "SLURM_LOCALID",
     "SLURM_TASKS_PER_NODE",
     {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
}};

std::string variable(const Environment& environment, const char* name) {
  const char* value = environment(name);
  return value != nullptr ? value : "";
}

std::uint32_t whole_number(std::string_view text, std::string_view what, std::uint32_t least,
                           std::uint32_t most) {
  const auto value = parse_integer<std::uint32_t>(text);
  if (!value || *value < least || *value > most) {
    throw InputError(
        {}, fmt::format("{} is `{}`, and must be a number from {} to {}", what, text, least, most));
  }
  return *value;
}

// Of a Slurm host list: `gpu[07-09,12],login1` gives `gpu07`.
std::string first_host(std::string_view list) {
  std::string host;
  for (std::size_t i = 0; i < list.size() && list[i] != ','; ++i) {
    if (list[i] != '[') {
      host += list[i];
      continue;
    }
    host += list.substr(i + 1, list.find_first_of("-,]", i) - i - 1);
    i = std::min(list.find(']', i), list.size());
  }
  return host;
}

std::string host_of_rank_zero(const Environment& environment, const Launcher& launcher) {
  if (variable(environment, launcher.local_size) == variable(environment, launcher.size)) {
    return "127.0.0.1";
  }
  for (const char* name : {"MASTER_ADDR", "SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST"}) {
    if (const std::string value = variable(environment, name); !value.empty()) {
      return first_host(value);
    }
  }
  throw InputError({}, fmt::format("{} does not say which machine rank 0 is on", launcher.name),
                   "pass `--rendezvous HOST:PORT`, or set MASTER_ADDR");
}

void set_rendezvous(const std::string& text, Launch& launch) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string::npos || colon == 0) {
    throw InputError({}, fmt::format("--rendezvous is `{}`, and must be HOST:PORT", text));
  }
  launch.host = text.substr(0, colon);
  if (launch.host.starts_with('[') && launch.host.ends_with(']')) {
    launch.host = launch.host.substr(1, launch.host.size() - 2);
  }
  launch.port = static_cast<std::uint16_t>(
      whole_number(text.substr(colon + 1), "the port of --rendezvous", 1, UINT16_MAX));
}

const Launcher* find_launcher(const Environment& environment) {
  // An sbatch script has the variables of its job's first task, though it runs only once.
  const bool batch_script = variable(environment, "ENVIRONMENT") == "BATCH" &&
                            variable(environment, "SLURM_STEP_ID").empty();
  for (const Launcher& launcher : kLaunchers) {
    if (batch_script && std::string_view(launcher.name) == "srun") continue;
    if (environment(launcher.rank) && environment(launcher.size) &&
        environment(launcher.local_rank)) {
      return &launcher;
    }
  }
  return nullptr;
}

}  // namespace

std::optional<Launch> find_launch(const Environment& environment, const std::string& rendezvous) {
  Launch launch;
  if (!rendezvous.empty()) set_rendezvous(rendezvous, launch);
  const Launcher* launcher = find_launcher(environment);
  if (!launcher) return std::nullopt;
  const auto number = [&](const char* name, std::uint32_t least, std::uint32_t most) {
    return whole_number(variable(environment, name), name, least, most);
  };
  launch.launcher = launcher->name;
  launch.size = number(launcher->size, 1, 1U << 20);
  launch.rank = number(launcher->rank, 0, launch.size - 1);
  launch.local_rank = number(launcher->local_rank, 0, launch.size - 1);
  if (launch.size == 1) return std::nullopt;
  launch.job =
      fmt::format("{} {} {} {}", launch.launcher, launch.size,
                  variable(environment, launcher->job[0]), variable(environment, launcher->job[1]));
  if (rendezvous.empty()) {
    launch.host = host_of_rank_zero(environment, *launcher);
    // Below the ports that the kernel hands out, and below torchrun's own, which is taken.
    launch.port = static_cast<std::uint16_t>(20'000 + Hash().add(launch.job).value() % 9000);
  }
  return launch;
}

}  // namespace streamproof::replay
