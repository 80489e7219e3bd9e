#include "model/time_spans.hpp"

namespace streamproof {

void unite(std::vector<TimeSpan>& spans) {
  const auto earlier = [](const TimeSpan& a, const TimeSpan& b) { return a.begin < b.begin; };
  if (!std::is_sorted(spans.begin(), spans.end(), earlier)) {
    std::sort(spans.begin(), spans.end(), earlier);
  }
  std::size_t kept = 0;
  for (const TimeSpan span : spans) {
    if (kept > 0 && span.begin <= spans[kept - 1].end) {
      spans[kept - 1].cover(span);
    } else {
      spans[kept++] = span;
    }
  }
  spans.resize(kept);
}

Nanoseconds total_time(const std::vector<TimeSpan>& spans) {
  Nanoseconds total = 0;
  for (const TimeSpan& span : spans) total += span.length();
  return total;
}

Nanoseconds shared_time(const std::vector<TimeSpan>& a, const std::vector<TimeSpan>& b) {
  Nanoseconds shared = 0;
  for (auto x = a.begin(), y = b.begin(); x != a.end() && y != b.end();) {
    shared += TimeSpan{std::max(x->begin, y->begin), std::min(x->end, y->end)}.length();
    ++(x->end < y->end ? x : y);
  }
  return shared;
}

}  // namespace streamproof
