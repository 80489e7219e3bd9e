// The processes that a launcher started, joined through rank 0 over TCP.
#pragma once

#include <string>
#include <vector>

#include "replay/channel.hpp"
#include "replay/cluster/launch.hpp"

namespace streamproof::replay {

// Its functions throw a BackendError if a process does not come, or goes.
class ProcessGroup {
 public:
  ProcessGroup() = default;  // of this process alone
  ProcessGroup(Launch launch, Seconds patience);

  const Launch& launch() const { return launch_; }
  bool leads() const { return launch_.rank == 0; }

  // What each process passed, by rank. All must call it.
  std::vector<std::string> gather(const std::string& own);

 private:
  void admit_others(Seconds patience);
  void join_rank_zero(Seconds patience);

  Launch launch_;
  std::vector<Channel> channels_;  // to rank 0, or from there to the others in order
};

}  // namespace streamproof::replay
