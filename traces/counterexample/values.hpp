// What `assert_sum` relies on: that every piece of work moves as many elements as it says.
#pragma once

#include <optional>
#include <string>

#include "model/schedule/schedule.hpp"

namespace streamproof::traces {

// Only specs have sums, and only specs promise this. The schedule's indices must be valid.
std::optional<std::string> obstacle_to_sums(const Schedule& schedule);

}  // namespace streamproof::traces
