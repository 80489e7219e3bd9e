// Long work is counted in calls examined and not in time, so that results are the same everywhere.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

namespace streamproof {

// Called now and then during long work, which it may end by throwing. It may be empty.
using Poll = std::function<void()>;

class Budget {
 public:
  explicit Budget(std::uint64_t work = UINT64_MAX, Poll poll = {})
      : left_(work), poll_(std::move(poll)) {}

  std::uint64_t left() const { return left_; }
  std::uint64_t used() const { return used_; }
  bool spent() const { return left_ == 0; }

  void spend(std::uint64_t work) {
    constexpr std::uint64_t kWorkBetweenPolls = 1U << 14;
    left_ -= std::min(left_, work);
    used_ += work;
    if (used_ < next_poll_) return;
    next_poll_ = used_ + kWorkBetweenPolls;
    if (poll_) poll_();
  }
  void cut_to(std::uint64_t work) { left_ = std::min(left_, work); }

 private:
  std::uint64_t left_;
  std::uint64_t used_ = 0;
  std::uint64_t next_poll_ = 0;
  Poll poll_;
};

}  // namespace streamproof
