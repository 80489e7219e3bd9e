// What a script may rely on after a host wait, though its recording does not show it: that it can
// use host memory outside PyTorch, that its peers have got as far, or that it can read a timer.
#pragma once

#include <map>
#include <tuple>

#include "model/schedule/schedule.hpp"

namespace streamproof::audit {

// Where each host first follows each copy to or from its memory, communication and timing event.
class HostOrder {
 public:
  explicit HostOrder(const Schedule& run);

  // Whether the hosts of `edited`, which has the same work, follow all of those as early.
  // A wait that is replaced was there for the data, so then only a barrier tells of the peers.
  bool is_kept_by(const Schedule& edited, bool replaces) const;

 private:
  // A call, in terms that edits do not change.
  struct Position {
    std::uint32_t work_before = 0;
    StatementId statement = 0;

    auto operator<=>(const Position&) const = default;
  };

  struct FirstWait {
    Position position;
    bool for_gpu_data = false;  // what it follows is communication of the GPU's memory
  };

  void add(std::size_t index, const Program& program);

  // By program, host and the call that is followed.
  std::map<std::tuple<std::size_t, StreamId, Position>, FirstWait> waits_;
};

}  // namespace streamproof::audit
