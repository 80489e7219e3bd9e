// Which calls last touched a range of a buffer, in time that follows the size of the answer.
#pragma once

#include <array>
#include <map>
#include <span>
#include <vector>

#include "model/schedule/ids.hpp"

namespace streamproof {

// Of the accesses with one label, such as a statement, only the latest matters.
struct AccessRecord {
  CallId call = 0;
  std::uint32_t label = 0;
};

// The answer to a query. Keep one for many queries, since it holds a table as long as the labels.
class LatestAccesses {
 public:
  std::size_t size() const { return records_.size(); }
  std::span<AccessRecord> from(std::size_t first) { return std::span(records_).subspan(first); }
  std::span<AccessRecord> all() { return records_; }

  void clear() { records_.clear(); }
  void add(AccessRecord record) { records_.push_back(record); }
  // From `first` on, leaves each label once, in its first place and with its latest call.
  void fold(std::size_t first);

 private:
  std::vector<AccessRecord> records_;
  std::vector<std::size_t> places_;  // a sparse set, which never needs clearing
};

// A segment tree over a buffer's bytes, built only where ranges end. Calls come in rising order, so
// no record ever has to be pushed down.
class AccessIndex {
 public:
  struct ByteRange {
    std::int64_t begin;
    std::int64_t end;

    bool covers(const ByteRange& other) const { return begin <= other.begin && other.end <= end; }
    bool overlaps(const ByteRange& other) const { return begin < other.end && other.begin < end; }
    ByteRange half(std::size_t side) const {
      const std::int64_t middle = begin + (end - begin) / 2;
      return side == 0 ? ByteRange{begin, middle} : ByteRange{middle, end};
    }
  };

  explicit AccessIndex(std::int64_t bytes) : bytes_(bytes), nodes_(1) {}

  void add(ByteRange range, AccessRecord record) { add(0, {0, bytes_}, range, record); }

  // Adds to `found` the latest access to `range` by each label, if that is at or after `since`. A
  // label may be added more than once.
  void find(ByteRange range, CallId since, LatestAccesses& found) {
    find(0, {0, bytes_}, range, since, found);
  }

 private:
  static constexpr std::uint32_t kSeveralLabels = kNone;

  struct Node {
    CallId tick = 0;                // one more than the last call to touch any of the node
    std::uint32_t label = 0;        // of all the records here and below
    std::uint32_t records = kNone;  // the accesses to the whole node, the newest first
    std::array<std::uint32_t, 2> halves{};
  };
  struct RecordNode {
    AccessRecord record;
    std::uint32_t older;
  };
  // The answer for all of a node, kept where it is much shorter than the way to it.
  struct Summary {
    CallId tick;
    CallId since;
    std::vector<AccessRecord> records;  // the newest first
  };

  void add(std::uint32_t node, ByteRange span, ByteRange range, AccessRecord record);
  void find(std::uint32_t node, ByteRange span, ByteRange range, CallId since,
            LatestAccesses& found);
  std::size_t find_all(std::uint32_t node, CallId since, LatestAccesses& found);
  void find_records(std::uint32_t node, CallId since, LatestAccesses& found);

  std::int64_t bytes_;
  std::vector<Node> nodes_;
  std::vector<RecordNode> records_;
  std::map<std::uint32_t, Summary> summaries_;
};

}  // namespace streamproof
