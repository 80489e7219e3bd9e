#include "checker/check/sums/interval_map.hpp"

namespace streamproof {
namespace {

constexpr std::size_t kMostStretchesInLeaf = 64;

template <class Iterator>
Iterator holder_of(std::int64_t element, Iterator first, Iterator last) {
  return std::partition_point(first, last, [&](const auto& s) { return s.begin <= element; }) - 1;
}

}  // namespace

IntervalMap::IntervalMap(Flow::Producer initial, std::int64_t length)
    : leaf_(leaves_.emplace(0, Leaf{{0, 0, initial}, {length}}).first),
      at_(leaf_->second.begin()) {}

void IntervalMap::search(std::int64_t element) {
  const std::int64_t leaf_end = leaf_->second.back().begin;
  if (element < leaf_->first || element >= leaf_end) {
    leaf_ = element == leaf_end ? std::next(leaf_) : std::prev(leaves_.upper_bound(element));
    at_ = leaf_->second.begin();
  }
  if (element >= at_[1].begin) ++at_;
  if (element < at_->begin || element >= at_[1].begin)
    at_ = holder_of(element, leaf_->second.begin(), leaf_->second.end());
}

void IntervalMap::isolate(std::int64_t begin, std::int64_t end) {
  Leaf& leaf = leaf_->second;
  if (end > leaf.back().begin) extend_leaf(end);
  auto rest = at_ + 1;  // the first interval that stays after the range
  while (rest->begin < end) ++rest;
  if (rest->begin > end) {
    if (--rest == at_) {
      rest = leaf.insert(at_ + 1, *at_);
      at_ = rest - 1;
    }
    rest->begin = end;
  }
  if (at_->begin < begin && ++at_ == rest) {
    at_ = leaf.insert(at_, {begin});
  } else {
    leaf.erase(at_ + 1, rest);
    at_->begin = begin;
  }
  if (leaf.size() > kMostStretchesInLeaf) split_leaf();
}

// Takes the elements up to `end` from the leaves that follow, and forgets what they held.
void IntervalMap::extend_leaf(std::int64_t end) {
  leaf_->second.back().begin = end;
  auto next = std::next(leaf_);
  while (next != leaves_.end() && next->second.back().begin <= end) next = leaves_.erase(next);
  if (next == leaves_.end() || next->first == end) return;
  Leaves::node_type cut = leaves_.extract(next);
  Leaf& leaf = cut.mapped();
  leaf.erase(leaf.begin(), holder_of(end, leaf.begin(), leaf.end()));
  cut.key() = leaf.front().begin = end;
  leaves_.insert(std::move(cut));
}

// The half with the cursor is the one that is likely to grow, so it keeps the spare room.
void IntervalMap::split_leaf() {
  Leaf& low = leaf_->second;
  const auto middle = low.begin() + std::ssize(low) / 2;
  const auto next = leaves_.emplace_hint(std::next(leaf_), middle->begin, Leaf());
  Leaf& high = next->second;
  if (at_ < middle) {
    high.assign(middle, low.end());
    low.erase(middle + 1, low.end());
    return;
  }
  const std::ptrdiff_t place = at_ - middle;
  high.assign(low.begin(), middle + 1);
  low.erase(low.begin(), middle);
  low.swap(high);
  leaf_ = next;
  at_ = high.begin() + place;
}

}  // namespace streamproof
