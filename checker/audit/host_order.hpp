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
  bool is_kept_by(const Schedule& edited) const;

 private:
  // A call, in terms that edits do not change.
  struct Position {
    std::uint32_t work_before = 0;
    StatementId statement = 0;

    auto operator<=>(const Position&) const = default;
  };

  void add(std::size_t index, const Program& program);

  // By program, host and the call that is followed.
  std::map<std::tuple<std::size_t, StreamId, Position>, Position> waits_;
};

}  // namespace streamproof::audit
