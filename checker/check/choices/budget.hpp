#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

namespace streamproof {

// Work that a search may still do, in calls examined.
class Budget {
 public:
  Budget(std::uint64_t calls, std::function<void()> poll) : left_(calls), poll_(std::move(poll)) {}

  std::uint64_t left() const { return left_; }
  std::uint64_t used() const { return used_; }
  bool spent() const { return left_ == 0; }
  void spend(std::uint64_t calls) {
    left_ -= std::min(left_, calls);
    used_ += calls;
    if (poll_) poll_();
  }
  void cut_to(std::uint64_t calls) { left_ = std::min(left_, calls); }

 private:
  std::uint64_t left_;
  std::uint64_t used_ = 0;
  std::function<void()> poll_;
};

}  // namespace streamproof
