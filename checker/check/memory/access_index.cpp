#include "checker/check/memory/access_index.hpp"

#include <algorithm>

namespace streamproof {

void LatestAccesses::fold(std::size_t first) {
  if (records_.size() - first < 2) return;
  std::size_t kept = first;
  for (const AccessRecord record : from(first)) {
    if (record.label >= places_.size()) places_.resize(record.label + 1);
    std::size_t& place = places_[record.label];
    if (place >= first && place < kept && records_[place].label == record.label) {
      records_[place].call = std::max(records_[place].call, record.call);
    } else {
      place = kept++;
      records_[place] = record;
    }
  }
  records_.resize(kept);
}

void AccessIndex::add(std::uint32_t node, ByteRange span, ByteRange range, AccessRecord record) {
  Node& here = nodes_[node];
  here.label = here.tick == 0 || here.label == record.label ? record.label : kSeveralLabels;
  here.tick = record.call + 1;
  if (range.covers(span)) {
    if (here.records != kNone && records_[here.records].record.label == record.label) {
      records_[here.records].record = record;
    } else {
      records_.push_back({record, here.records});
      here.records = static_cast<std::uint32_t>(records_.size() - 1);
    }
    return;
  }
  for (std::size_t side = 0; side < 2; ++side) {
    if (!range.overlaps(span.half(side))) continue;
    if (nodes_[node].halves[side] == 0) {
      nodes_[node].halves[side] = static_cast<std::uint32_t>(nodes_.size());
      nodes_.emplace_back();
    }
    add(nodes_[node].halves[side], span.half(side), range, record);
  }
}

void AccessIndex::find(std::uint32_t node, ByteRange span, ByteRange range, CallId since,
                       LatestAccesses& found) {
  const Node& here = nodes_[node];
  if (here.tick <= since) return;
  if (range.covers(span)) {
    find_all(node, since, found);
    return;
  }
  if (here.records != kNone) find_records(node, since, found);
  for (std::size_t side = 0; side < 2; ++side) {
    if (here.halves[side] != 0 && range.overlaps(span.half(side))) {
      find(here.halves[side], span.half(side), range, since, found);
    }
  }
}

// Returns the steps that the same question would take again.
std::size_t AccessIndex::find_all(std::uint32_t node, CallId since, LatestAccesses& found) {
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
    for (const AccessRecord record : known->second.records) {
      if (record.call < since) break;
      found.add(record);
    }
    return found.size() - first;
  }

  find_records(node, since, found);
  std::size_t steps = 1 + found.size() - first;
  for (const std::uint32_t half : here.halves) {
    if (half != 0) steps += find_all(half, since, found);
  }
  found.fold(first);
  const std::span<AccessRecord> answer = found.from(first);
  if (steps < kFewSteps + 4 * answer.size()) return steps;
  std::sort(answer.begin(), answer.end(),
            [](AccessRecord a, AccessRecord b) { return a.call > b.call; });
  summaries_[node] = {here.tick, since, {answer.begin(), answer.end()}};
  return answer.size();
}

// Records that a newer one of their label hides are unlinked on the way, which keeps loops linear.
void AccessIndex::find_records(std::uint32_t node, CallId since, LatestAccesses& found) {
  const std::size_t first = found.size();
  std::uint32_t rest = nodes_[node].records;
  for (; rest != kNone && records_[rest].record.call >= since; rest = records_[rest].older) {
    found.add(records_[rest].record);
  }
  found.fold(first);
  std::uint32_t* link = &nodes_[node].records;
  for (const AccessRecord record : found.from(first)) {
    records_[*link].record = record;
    link = &records_[*link].older;
  }
  *link = rest;
}

}  // namespace streamproof
