// Turns one rank's work into the kernels and messages of its script.
#pragma once

#include "replay/plan/communicator_map.hpp"

namespace streamproof::replay {

// Counts what a plan will take while it is written, so that one too big is refused early.
class MemoryBudget {
 public:
  explicit MemoryBudget(const Limit& limit) : limit_(limit), left_(limit.value) {}
  void take(std::uint64_t count, std::uint64_t bytes_each);

 private:
  Limit limit_;
  std::uint64_t left_;
};

// Each function that writes a kernel gives its index.
class KernelWriter {
 public:
  KernelWriter(const Program& program, const CellLayout& layout, Script& script,
               MemoryBudget& budget);

  // From here on, work on this block finds poison if `poisoned`, and the survey leaves it out.
  void free(BufferId block, bool poisoned);

  std::uint32_t poison();
  std::uint32_t work(CallId call);
  // Appends the call's messages to the script, too.
  std::uint32_t pack(CallId call, CommunicatorMap& communicator_map);
  std::uint32_t unpack(CallId call, std::uint32_t first_message,
                       const CommunicatorMap& communicator_map);
  std::uint32_t survey();  // looks at all the memory that is left

  void mark_contended();

 private:
  enum class Liveness : std::uint8_t { Live, Freed, Poisoned };
  struct Staging {
    std::uint64_t cell = 0;
    std::uint64_t cells = 0;
  };

  std::uint32_t begin(CallId call);
  void add(const KernelOp& kernel_op);
  void look(const Access& access, Pieces pieces, KernelOp::Op op);
  void overwrite(CallId call);
  void pack_input(const Message& message, std::uint64_t parts);
  void stage(StreamId stream, std::uint32_t first_message, const CommunicatorMap& communicator_map);

  const Program& program_;
  const CellLayout& layout_;
  Script& script_;
  MemoryBudget& budget_;
  std::vector<Liveness> blocks_;
  std::vector<Staging> staging_;  // for each stream, whose messages take turns with it
};

}  // namespace streamproof::replay
