#include "replay/cluster/launch.hpp"

#include <map>

#include "support/error.hpp"
#include "tests/helpers/catch.hpp"

namespace streamproof::replay {
namespace {

using Variables = std::map<std::string, std::string>;

std::optional<Launch> launch_with(const Variables& variables, const std::string& rendezvous = "") {
  const auto environment = [&](const char* name) {
    return variables.contains(name) ? variables.at(name).c_str() : nullptr;
  };
  return find_launch(environment, rendezvous);
}

TEST_CASE("srun's first host is the rendezvous", "[replay][launch]") {
  Variables srun{{"SLURM_PROCID", "9"},  {"SLURM_NTASKS", "16"},
                 {"SLURM_LOCALID", "1"}, {"SLURM_STEP_NODELIST", "rack[3,5]-gpu[07-09],login1"},
                 {"SLURM_JOB_ID", "41"}, {"SLURM_STEP_ID", "0"}};
  const Launch launch = launch_with(srun).value();
  CHECK(launch.rank == 9);
  CHECK(launch.size == 16);
  CHECK(launch.local_rank == 1);
  CHECK(launch.host == "rack3-gpu07");
  srun["SLURM_STEP_ID"] = "1";
  CHECK(launch_with(srun).value().port != launch.port);
  CHECK(launch_with(srun, "[::1]:5000").value().host == "::1");

  srun.insert({{"RANK", "2"}, {"WORLD_SIZE", "4"}, {"LOCAL_RANK", "2"}, {"LOCAL_WORLD_SIZE", "4"}});
  CHECK(launch_with(srun).value().launcher == "torchrun");
  CHECK(launch_with(srun).value().host == "127.0.0.1");
}

TEST_CASE("a shell that only has a launcher's variables is no launch", "[replay][launch]") {
  CHECK(!launch_with({}));
  CHECK(!launch_with({{"RANK", "0"}, {"WORLD_SIZE", "8"}}));
  const Variables slurm{{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "8"}, {"SLURM_LOCALID", "0"}};
  for (Variables shell : {Variables{{"ENVIRONMENT", "BATCH"}}, {{"SLURM_STEP_NUM_TASKS", "1"}}}) {
    shell.insert(slurm.begin(), slurm.end());
    CHECK(!launch_with(shell));
  }
}

TEST_CASE("a broken launch is refused", "[replay][launch]") {
  Variables mpi{{"OMPI_COMM_WORLD_RANK", "1"},
                {"OMPI_COMM_WORLD_SIZE", "4"},
                {"OMPI_COMM_WORLD_LOCAL_RANK", "1"},
                {"OMPI_COMM_WORLD_LOCAL_SIZE", "2"}};
  CHECK_THROWS_AS(launch_with(mpi), InputError);  // two machines, and no address
  CHECK(launch_with(mpi, "node1:4000").value().port == 4000);
  for (const char* address : {"node1", ":4000", "node1:", "node1:70000"}) {
    CHECK_THROWS_AS(launch_with(mpi, address), InputError);
  }
  mpi["OMPI_COMM_WORLD_RANK"] = "4";
  CHECK_THROWS_AS(launch_with(mpi, "node1:4000"), InputError);
}

}  // namespace
}  // namespace streamproof::replay
