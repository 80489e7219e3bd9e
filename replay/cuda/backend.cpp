#include "replay/cuda/backend.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "replay/cuda/session.hpp"
#include "replay/plan/precheck.hpp"

namespace streamproof::replay::cuda {
namespace {

// Past this, ranks that take turns on one GPU are too slow for any deadline.
constexpr std::size_t kMostRanksOnAGpu = 8;
constexpr int kFirstMultiRankNccl = 23'000;

// The parts are a failure or nothing, then an Inventory.
std::string inventory_of_this_machine(Seconds patience) try {
  Child child([](Channel& parent) {
    const Inventory found = take_inventory();
    parent.send(bundle({"", found.platform.gpu, found.platform.driver, found.platform.nccl,
                        std::to_string(found.nccl_version), found.host, bundle(found.bus_ids)}));
  });
  return child.channel().receive(after(patience)).value_or(bundle({"the driver does not answer"}));
} catch (const BackendError& error) {
  return bundle({error.what()});
}

struct HostInfo {
  Inventory inventory;
  std::uint32_t local_rank = 0;
};

std::vector<HostInfo> survey_machines(ProcessGroup& processes, Seconds patience) {
  const std::string own = bundle({std::to_string(processes.launch().local_rank)});
  std::vector<HostInfo> machines;
  for (const std::string& bytes : processes.gather(own + inventory_of_this_machine(patience))) {
    const std::vector<std::string> parts = unbundle(bytes);
    if (!parts.at(1).empty()) {
      throw BackendError(machines.empty() ? parts[1]
                                          : fmt::format("rank {}: {}", machines.size(), parts[1]));
    }
    // Not in nested braces, whose members g++ 12 destroys twice if a later initialiser throws.
    Platform platform{"cuda", parts.at(2), parts.at(3), parts.at(4)};
    Inventory inventory{std::move(platform), std::stoi(parts.at(5)), parts.at(6),
                        unbundle(parts.at(7))};
    machines.push_back({std::move(inventory), static_cast<std::uint32_t>(std::stoul(parts[0]))});
  }
  return machines;
}

class GpuBackend : public Backend {
 public:
  GpuBackend(ProcessGroup& processes, const Deadlines& deadlines)
      : processes_(processes),
        deadlines_(deadlines),
        machines_(survey_machines(processes, deadlines.start)) {}

  Platform platform() const override {
    Platform platform = machines_.front().inventory.platform;
    platform.refusals = refusals_;
    return platform;
  }
  bool sees_standstill() const override { return false; }
  std::optional<Forceability> precheck(const Forcing& forcing) const override {
    return forceability_under_nccl(forcing);
  }

  std::optional<RankPlacement> run(const std::vector<const Plan*>& plans,
                                   const Sink& sink) override {
    const Plan& plan = *plans.front();
    for (const RankPlacement placement : ways_to_seat(plan)) {
      if (refused_.contains(placement)) continue;
      std::optional<Session> session;
      try {
        session.emplace(processes_, own_configs(plan, placement), plans, deadlines_).connect();
      } catch (const BackendError& error) {
        if (placement == RankPlacement::OwnGpus) throw;
        refused_.insert(placement);
        refusals_.push_back(fmt::format("{}: {}", to_string(placement), error.what()));
        continue;
      }
      for (auto left = std::span(plans).subspan(session->run(sink)); !left.empty();) {
        session.emplace(processes_, own_configs(plan, placement), left, deadlines_).connect();
        left = left.subspan(session->run(sink));
      }
      return placement;
    }
    return std::nullopt;
  }

 private:
  // Under a launcher each process has the rank of its number. Otherwise this one has them all.
  std::size_t process_of(const Script& script) const { return script.rank % machines_.size(); }

  std::size_t gpu_of(const Plan& plan, std::size_t script) const {
    const HostInfo& machine = machines_[process_of(plan.scripts[script])];
    return (machines_.size() > 1 ? machine.local_rank : script) % machine.inventory.bus_ids.size();
  }

  std::vector<RankPlacement> ways_to_seat(const Plan& plan) const {
    std::map<std::pair<std::string, std::string>, std::size_t> ranks_on_gpu;
    std::size_t most = 0;
    bool multi_rank = true;
    for (std::size_t s = 0; s < plan.scripts.size(); ++s) {
      const Inventory& machine = machines_[process_of(plan.scripts[s])].inventory;
      most = std::max(most, ++ranks_on_gpu[{machine.host, machine.bus_ids[gpu_of(plan, s)]}]);
      multi_rank = multi_rank && machine.nccl_version >= kFirstMultiRankNccl;
    }
    if (most == 1) return {RankPlacement::OwnGpus};
    if (most > kMostRanksOnAGpu) return {};
    if (most > 2 || !multi_rank) return {RankPlacement::SharedAsHosts};
    return {RankPlacement::SharedAsHosts, RankPlacement::SharedAsMultiRank};
  }

  std::vector<WorkerConfig> own_configs(const Plan& plan, RankPlacement placement) const {
    const bool one_machine = std::all_of(
        machines_.begin(), machines_.end(),
        [&](const HostInfo& m) { return m.inventory.host == machines_.front().inventory.host; });
    std::vector<WorkerConfig> configs;
    for (std::uint32_t s = 0; s < plan.scripts.size(); ++s) {
      if (process_of(plan.scripts[s]) != processes_.launch().rank) continue;
      configs.push_back({s, static_cast<int>(gpu_of(plan, s)), placement, one_machine});
    }
    return configs;
  }

  ProcessGroup& processes_;
  Deadlines deadlines_;
  std::vector<HostInfo> machines_;  // for each process of the process group
  std::set<RankPlacement> refused_;
  std::vector<std::string> refusals_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(ProcessGroup& processes, const Deadlines& deadlines) {
  return std::make_unique<GpuBackend>(processes, deadlines);
}

}  // namespace streamproof::replay::cuda
