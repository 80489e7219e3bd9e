// When the search through interleavings stops, and why.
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

}  // namespace streamproof::explorer
