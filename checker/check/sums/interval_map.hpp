// One buffer as intervals of elements, each a window on one source.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include "checker/check/sums/flow.hpp"

namespace streamproof {

// The intervals lie in short sorted arrays under a search tree. Loops walk along a buffer, so most
// ranges are in the array that was used last, and any other costs a logarithm.
class IntervalMap {
 public:
  IntervalMap(Flow::Producer initial, std::int64_t length);
  IntervalMap(const IntervalMap&) = delete;
  IntervalMap& operator=(const IntervalMap&) = delete;

  // Ranges lie inside the buffer, and are not empty.
  void read(std::int64_t begin, std::int64_t end, std::vector<Flow::Window>& into) {
    while (begin < end) {
      seek(begin);
      const std::int64_t stop = std::min(end, at_[1].begin);
      into.emplace_back() = {stop - begin, begin + at_->shift, at_->source};
      begin = stop;
    }
  }
  void write(std::int64_t begin, const Flow::Window& piece) {
    seek(begin);
    if (at_->begin != begin || at_[1].begin != begin + piece.length)
      isolate(begin, begin + piece.length);
    at_->shift = piece.offset - begin;
    at_->source = piece.source;
  }

 private:
  // It ends where the next begins.
  struct Interval {
    std::int64_t begin;
    std::int64_t shift = 0;  // from the buffer's elements to the source's
    Flow::Producer source;
  };
  using Leaf = std::vector<Interval>;           // its last entry only marks its end
  using Leaves = std::map<std::int64_t, Leaf>;  // by their first element

  // Moves the cursor to the interval that holds the element.
  void seek(std::int64_t element) {
    if (element < at_->begin || element >= at_[1].begin) search(element);
  }
  void search(std::int64_t element);
  // Makes one interval of a range that begins under the cursor, and leaves the cursor on it.
  void isolate(std::int64_t begin, std::int64_t end);
  void extend_leaf(std::int64_t end);
  void split_leaf();

  Leaves leaves_;
  Leaves::iterator leaf_;
  Leaf::iterator at_;
};

}  // namespace streamproof
