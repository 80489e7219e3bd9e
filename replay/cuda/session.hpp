// The workers of all ranks, from their start to their end, as each of their parents sees them.
#pragma once

#include <deque>

#include "replay/child.hpp"
#include "replay/cluster/process_group.hpp"
#include "replay/cuda/worker.hpp"

namespace streamproof::replay::cuda {

// Every process of the process group makes the same calls, and gets the same logs or the same
// error.
class Session {
 public:
  // `configs` are those of this process's own workers.
  Session(ProcessGroup& processes, const std::vector<WorkerConfig>& configs,
          std::span<const Plan* const> plans, const Deadlines& deadlines);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  void connect();
  // Gives how many plans it ran. After one that hangs, the communicators are of no more use.
  std::size_t run(const Backend::Sink& sink);

 private:
  std::vector<std::string> collect(Seconds patience);  // one message from each rank
  std::vector<std::string> receive_own(Seconds patience);
  void answer(const std::string& message);

  ProcessGroup& processes_;
  std::span<const Plan* const> plans_;
  Deadlines deadlines_;
  std::deque<Child> workers_;
  std::string failure_;  // kept for the next `collect`, so that all processes learn of it
};

}  // namespace streamproof::replay::cuda
