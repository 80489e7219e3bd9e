// One run of one rank's script on real streams and events.
#pragma once

#include "replay/cuda/communicators.hpp"
#include "replay/cuda/gpu.hpp"

namespace streamproof::replay::cuda {

// Allocating and freeing may wait for the GPU, so none of it happens while a delay kernel can be
// closed. After a failure the process ends, and that frees everything.
class ScriptRun {
 public:
  ScriptRun(const Gpu& gpu, Communicators& communicators, const Script& script, Seconds delay);

  void issue();     // returns once everything has ended
  Log log() const;  // calls nothing, so another thread may ask while `issue` is stuck
  void release();

 private:
  struct Mapped {
    Cell* host = nullptr;
    Cell* device = nullptr;
  };

  Mapped map_zeros(std::uint64_t cells) const;
  void probe_streams();
  void issue_to_stream(const ScriptStep& step);
  void issue_on_host(const ScriptStep& step);

  const Gpu& gpu_;
  const Api& api_;
  Communicators& communicators_;
  const Script& script_;
  Seconds delay_;

  CUdeviceptr kernel_ops_ = 0;
  CUdeviceptr device_ = 0;
  Mapped pinned_;
  Mapped log_;
  std::vector<CUstream> streams_;  // null for the legacy default stream
  std::vector<CUevent> events_;
};

}  // namespace streamproof::replay::cuda
