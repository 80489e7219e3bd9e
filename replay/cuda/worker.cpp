#include "replay/cuda/worker.hpp"

#include <array>
#include <cstdlib>
#include <fstream>
#include <future>
#include <thread>

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include "replay/cuda/script_run.hpp"

namespace streamproof::replay::cuda {
namespace {

// The driver and NCCL read these when they start.
void set_environment(const WorkerConfig& config) {
  const auto set = [](const char* name, const std::string& value) {
    setenv(name, value.c_str(), 1);
  };
  set("CUDA_DEVICE_MAX_CONNECTIONS", "32");  // or streams queue behind the delay kernel
  set("CUDA_MODULE_LOADING", "EAGER");       // or a first launch waits for it
  set("NCCL_RUNTIME_CONNECT", "0");
  set("NCCL_COMM_BLOCKING", "1");
  unsetenv("NCCL_COMM_ID");  // it would give all communicators one id
  if (config.placement == RankPlacement::OwnGpus) return;
  set("NCCL_NVLS_ENABLE", "0");
  set("NCCL_MAX_CTAS", "2");
  if (config.placement == RankPlacement::SharedAsMultiRank)
    return set("NCCL_MULTI_RANK_GPU_ENABLE", "1");
  set("NCCL_HOSTID", fmt::format("streamproof-rank{}", config.script));
  set("NCCL_NET", "Socket");
  set("NCCL_IB_DISABLE", "1");
  set("NCCL_MNNVL_ENABLE", "0");
  set("NCCL_RAS_ENABLE", "0");
  if (config.one_machine) set("NCCL_SOCKET_IFNAME", "lo");
}

class Worker {
 public:
  Worker(Channel& parent, const WorkerConfig& config, const Plan& plan, const Deadlines& deadlines)
      : parent_(parent),
        script_(config.script),
        deadlines_(deadlines),
        gpu_(api_, config.gpu),
        communicators_(api_, plan, config.script) {}

  void work(std::span<const Plan* const> plans) {
    std::vector<std::vector<ncclUniqueId>> ids;
    for (const std::string& bytes : unbundle(meet(to_bytes(communicators_.make_ids())))) {
      ids.push_back(from_bytes<ncclUniqueId>(bytes));
    }
    start([this, ids] {
      communicators_.connect(ids);
      communicators_.warm_up();
    });
    await(kNever);
    meet("");
    for (const Plan* plan : plans) run(plan->scripts[script_]);
    communicators_.close();
    meet("");
  }

  void abort() { communicators_.abort(); }

 private:
  std::string meet(const std::string& message) {
    parent_.send(message);
    return parent_.receive(kNever).value_or("");
  }

  void run(const Script& script) {
    ScriptRun& run = run_.emplace(gpu_, communicators_, script, deadlines_.delay);
    meet("");
    start([&run] { run.issue(); });
    // A run hangs if it stands still for the whole second half of its time.
    if (!await(after(deadlines_.delay + deadlines_.run / 2))) {
      const Log before = run.log();
      if (!await(after(deadlines_.run / 2)) && run.log() != before) {
        throw BackendError(fmt::format("the run was still moving after {} s; raise --timeout",
                                       deadlines_.run.count()));
      }
    }
    meet(to_bytes(run.log()));
    await(kNever);
    run.release();
  }

  // Calls that may never return are made by another thread, which is never joined.
  void start(std::function<void()> calls) {
    std::packaged_task<void()> task([this, calls = std::move(calls)] {
      gpu_.make_current();
      calls();
    });
    calls_ = task.get_future();
    std::thread(std::move(task)).detach();
  }

  bool await(Deadline deadline) {
    if (!calls_.valid()) return true;
    while (calls_.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready) {
      communicators_.check_health();
      if (await_ready(parent_.socket(), POLLRDHUP, after(Seconds(0))))
        throw BackendError("dismissed");
      if (std::chrono::steady_clock::now() > deadline) return false;
    }
    calls_.get();
    communicators_.check_health();
    return true;
  }

  Channel& parent_;
  std::uint32_t script_;
  Deadlines deadlines_;
  Api api_;
  Gpu gpu_;
  Communicators communicators_;
  std::optional<ScriptRun> run_;
  std::future<void> calls_;
};

std::string describe_driver(const Api& api) {
  int version = 0;
  api.cuDriverGetVersion(&version);
  const std::string cuda = fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);
  std::string release;
  std::ifstream("/sys/module/nvidia/version") >> release;
  return release.empty() ? cuda : fmt::format("{} ({})", release, cuda);
}

}  // namespace

Inventory take_inventory() {
  if (const char* blocking = std::getenv("CUDA_LAUNCH_BLOCKING"); blocking && *blocking == '1') {
    throw BackendError("CUDA_LAUNCH_BLOCKING=1 lets no stream run beside another; unset it");
  }
  const Api api;
  int gpus = 0;
  api.cuInit(0);
  api.cuDeviceGetCount(&gpus);
  if (gpus == 0) throw BackendError("the driver finds no GPU");

  Inventory inventory{{"cuda", "", describe_driver(api)}};
  std::array<char, 256> text{};
  const auto room = static_cast<int>(text.size() - 1);
  for (int ordinal = 0; ordinal < gpus; ++ordinal) {
    CUdevice device = 0;
    api.cuDeviceGet(&device, ordinal);
    api.cuDeviceGetPCIBusId(text.data(), room, device);
    inventory.bus_ids.emplace_back(text.data());
    api.cuDeviceGetName(text.data(), room, device);
    std::string& names = inventory.platform.gpu;
    if (names.find(text.data()) != std::string::npos) continue;
    names += (names.empty() ? "" : ", ") + std::string(text.data());
  }
  if (gethostname(text.data(), room) == 0) inventory.host = text.data();
  api.ncclGetVersion(&inventory.nccl_version);
  const int nccl = inventory.nccl_version;
  const int major = nccl < 10'000 ? 1000 : 10'000;  // as NCCL_VERSION has it
  inventory.platform.nccl = fmt::format("{}.{}.{}", nccl / major, nccl % major / 100, nccl % 100);
  return inventory;
}

void work(Channel& parent, const WorkerConfig& config, std::span<const Plan* const> plans,
          const Deadlines& deadlines) {
  set_environment(config);
  // Never destroyed: a thread may still be stuck in one of its calls when the process ends.
  std::optional<Worker> worker;
  try {
    worker.emplace(parent, config, *plans.front(), deadlines).work(plans);
    _exit(0);
  } catch (const std::exception& error) {
    parent.send_failure(
        fmt::format("rank {}: {}", plans.front()->scripts[config.script].rank, error.what()));
  }
  try {
    if (worker) worker->abort();
  } catch (const BackendError& error) {
    parent.send_failure(error.what());
  }
  _exit(1);
}

}  // namespace streamproof::replay::cuda
