// One rank's NCCL communicators.
#pragma once

#include <atomic>
#include <span>

#include "replay/cuda/api.hpp"
#include "replay/plan/plan.hpp"

namespace streamproof::replay::cuda {

// One thread issues calls. Another may look for errors and abort meanwhile, as NCCL allows.
class Communicators {
 public:
  Communicators(const Api& api, const Plan& plan, std::uint32_t script);

  // An id for each communicator; only those that this rank is first in are filled in.
  std::vector<ncclUniqueId> make_ids() const;
  void connect(const std::vector<std::vector<ncclUniqueId>>& ids_of_script);
  void warm_up();

  void exchange(std::span<const Message> messages, CUdeviceptr memory, CUstream stream);

  void check_health() const;
  void close();
  void abort();

 private:
  void post(const Message& message, CUdeviceptr memory, CUstream stream);
  ncclComm_t handle(const Message& message) const;

  const Api& api_;
  const Plan& plan_;
  std::vector<std::uint32_t> places_;  // this rank's in each, or kNone
  std::vector<std::atomic<ncclComm_t>> handles_;
};

}  // namespace streamproof::replay::cuda
