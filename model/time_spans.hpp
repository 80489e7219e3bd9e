// Spans of time, so that measured and simulated overlap are worked out alike.
#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "model/schedule/ids.hpp"

namespace streamproof {

struct TimeSpan {
  Nanoseconds begin = std::numeric_limits<Nanoseconds>::max();
  Nanoseconds end = 0;

  Nanoseconds length() const { return std::max<Nanoseconds>(end - begin, 0); }
  void cover(const TimeSpan& other) {
    begin = std::min(begin, other.begin);
    end = std::max(end, other.end);
  }
};

// Leaves them in order and apart.
void unite(std::vector<TimeSpan>& spans);

// Both take spans that have been united.
Nanoseconds total_time(const std::vector<TimeSpan>& spans);
Nanoseconds shared_time(const std::vector<TimeSpan>& a, const std::vector<TimeSpan>& b);

}  // namespace streamproof
