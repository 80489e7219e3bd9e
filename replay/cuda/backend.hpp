// The back end with real CUDA streams and NCCL communicators, and a process for each rank.
#pragma once

#include <memory>

#include "replay/backend.hpp"
#include "replay/cluster/process_group.hpp"

namespace streamproof::replay::cuda {

// All of the process group call this. If any lacks something, a BackendError tells them all.
std::unique_ptr<Backend> make_backend(ProcessGroup& processes, const Deadlines& deadlines = {});

}  // namespace streamproof::replay::cuda
