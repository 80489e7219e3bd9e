// The budgets of a search, and what is asked of it from outside.
#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>

namespace streamproof::explorer {

// Why a search ended.
enum class StopReason : std::uint8_t {
  Finished,
  Sampled,  // random runs prove nothing, however many
  MaxClasses,
  Timeout,
  DefaultBudget,
  ChoiceBudget,
  Interrupted,
};

struct SearchLimits {
  // With neither of these a fixed number of steps applies, which is the same on every machine.
  std::optional<std::uint64_t> visits;
  std::optional<std::chrono::duration<double>> time;
  // Called now and then with the number of visits so far. The search stops if it gives false.
  std::function<bool(std::uint64_t)> go_on;
};

// Unwinds a search. What it has found so far stays valid.
struct Stopped : std::exception {
  explicit Stopped(StopReason why) : ending(why) {}

  StopReason ending;
};

class Budget {
 public:
  explicit Budget(SearchLimits limits = {.visits = UINT64_MAX}) : limits_(std::move(limits)) {}

  // These three throw Stopped.
  void spend(std::uint64_t steps) {
    steps_ += steps;
    if (steps_ >= next_look_) look();
  }
  void visit() {
    if (visits_ == limits_.visits) throw Stopped(StopReason::MaxClasses);
    spend(1);
    ++visits_;
  }
  void look() {
    constexpr std::uint64_t kStepsBetweenLooks = 1U << 14;
    constexpr std::uint64_t kDefaultSteps = 400'000'000;
    next_look_ = steps_ + kStepsBetweenLooks;
    if (limits_.go_on && !limits_.go_on(visits_)) throw Stopped(StopReason::Interrupted);
    if (limits_.time && std::chrono::steady_clock::now() - began_ >= *limits_.time) {
      throw Stopped(StopReason::Timeout);
    }
    if (!limits_.time && !limits_.visits && steps_ >= kDefaultSteps) {
      throw Stopped(StopReason::DefaultBudget);
    }
  }

  std::uint64_t visits() const { return visits_; }

 private:
  SearchLimits limits_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::uint64_t steps_ = 0;
  std::uint64_t next_look_ = 0;
  std::uint64_t visits_ = 0;
};

}  // namespace streamproof::explorer
