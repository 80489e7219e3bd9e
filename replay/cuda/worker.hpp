// What runs in the child processes of the CUDA back end. Only they load the driver.
#pragma once

#include <span>

#include "replay/channel.hpp"

namespace streamproof::replay::cuda {

// What a process finds on its machine.
struct Inventory {
  Platform platform;
  int nccl_version = 0;
  std::string host;
  std::vector<std::string> bus_ids;  // of each GPU; never empty
};

Inventory take_inventory();

struct WorkerConfig {
  std::uint32_t script = 0;
  int gpu = 0;
  RankPlacement placement = RankPlacement::OwnGpus;
  bool one_machine = true;
};

// Runs one rank's part of the plans. It meets its parent, with a message each way: to swap NCCL's
// ids, once it is connected, before each run, with each run's log, and after it has closed down.
// If the parent hangs up instead, or anything fails, it aborts its communicators.
[[noreturn]] void work(Channel& parent, const WorkerConfig& config,
                       std::span<const Plan* const> plans, const Deadlines& deadlines);

}  // namespace streamproof::replay::cuda
