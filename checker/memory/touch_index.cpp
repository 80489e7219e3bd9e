#include "checker/memory/touch_index.hpp"

#include <algorithm>

namespace streamproof {

void LatestTouches::fold(std::size_t first) {
  if (touches_.size() - first < 2) return;
  std::size_t kept = first;
  for (const Touch touch : from(first)) {
    if (touch.label >= places_.size()) places_.resize(touch.label + 1);
    std::size_t& place = places_[touch.label];
    if (place >= first && place < kept && touches_[place].label == touch.label) {
      touches_[place].call = std::max(touches_[place].call, touch.call);
    } else {
      place = kept++;
      touches_[place] = touch;
    }
  }
  touches_.resize(kept);
}

void TouchIndex::add(std::uint32_t node, Interval span, Interval range, Touch touch) {
  Node& here = nodes_[node];
  here.label = here.tick == 0 || here.label == touch.label ? touch.label : kSeveralLabels;
  here.tick = touch.call + 1;
  if (range.covers(span)) {
    if (here.marks != kNone && marks_[here.marks].touch.label == touch.label) {
      marks_[here.marks].touch = touch;
    } else {
      marks_.push_back({touch, here.marks});
      here.marks = static_cast<std::uint32_t>(marks_.size() - 1);
    }
    return;
  }
  for (std::size_t side = 0; side < 2; ++side) {
    if (!range.overlaps(span.half(side))) continue;
    if (nodes_[node].halves[side] == 0) {
      nodes_[node].halves[side] = static_cast<std::uint32_t>(nodes_.size());
      nodes_.emplace_back();
    }
    add(nodes_[node].halves[side], span.half(side), range, touch);
  }
}

void TouchIndex::find(std::uint32_t node, Interval span, Interval range, CallId since,
                      LatestTouches& found) {
  const Node& here = nodes_[node];
  if (here.tick <= since) return;
  if (range.covers(span)) {
    find_all(node, since, found);
    return;
  }
  if (here.marks != kNone) find_marks(node, since, found);
  for (std::size_t side = 0; side < 2; ++side) {
    if (here.halves[side] != 0 && range.overlaps(span.half(side))) {
      find(here.halves[side], span.half(side), range, since, found);
    }
  }
}

// Returns the steps that the same question would take again.
std::size_t TouchIndex::find_all(std::uint32_t node, CallId since, LatestTouches& found) {
  constexpr std::size_t kFewSteps = 16;
  const Node& here = nodes_[node];
  if (here.tick <= since) return 1;
  if (here.label != kSeveralLabels) {
    found.add({here.tick - 1, here.label});
    return 1;
  }
  const std::size_t first = found.size();
  const auto known = summaries_.find(node);
  if (known != summaries_.end() && known->second.tick == here.tick &&
      known->second.since <= since) {
    for (const Touch touch : known->second.touches) {
      if (touch.call < since) break;
      found.add(touch);
    }
    return found.size() - first;
  }

  find_marks(node, since, found);
  std::size_t steps = 1 + found.size() - first;
  for (const std::uint32_t half : here.halves) {
    if (half != 0) steps += find_all(half, since, found);
  }
  found.fold(first);
  const std::span<Touch> answer = found.from(first);
  if (steps < kFewSteps + 4 * answer.size()) return steps;
  std::sort(answer.begin(), answer.end(), [](Touch a, Touch b) { return a.call > b.call; });
  summaries_[node] = {here.tick, since, {answer.begin(), answer.end()}};
  return answer.size();
}

// Marks that a newer one of their label hides are unlinked on the way, which keeps loops linear.
void TouchIndex::find_marks(std::uint32_t node, CallId since, LatestTouches& found) {
  const std::size_t first = found.size();
  std::uint32_t rest = nodes_[node].marks;
  for (; rest != kNone && marks_[rest].touch.call >= since; rest = marks_[rest].older) {
    found.add(marks_[rest].touch);
  }
  found.fold(first);
  std::uint32_t* link = &nodes_[node].marks;
  for (const Touch touch : found.from(first)) {
    marks_[*link].touch = touch;
    link = &marks_[*link].older;
  }
  *link = rest;
}

}  // namespace streamproof
