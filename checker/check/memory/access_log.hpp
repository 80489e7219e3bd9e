// Accesses to one buffer in the order of their calls, indexed only once a question needs it.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "checker/check/memory/access_index.hpp"
#include "model/schedule/program.hpp"

namespace streamproof {

class AccessLog {
 public:
  struct Entry {
    CallId call;
    std::uint32_t access;  // into Program::accesses
  };

  std::span<const Entry> entries() const { return entries_; }

  void add(Entry entry) { entries_.push_back(entry); }
  void clear() {
    entries_.clear();
    index_.reset();
  }

  // Makes `found` the latest call of each label that overlaps `access`, from `since` on. No
  // question will ever reach below `retired`. Add all of a call's entries before asking again.
  template <class LabelOf>
  void find(const Program& program, const Access& access, CallId since, CallId retired,
            LabelOf label_of, LatestAccesses& found) {
    found.clear();
    if (entries_.size() <= kFewEntries || entries_.end()[-kFewEntries - 1].call < since) {
      for (auto at = entries_.rbegin(); at != entries_.rend() && at->call >= since; ++at) {
        if (program.accesses[at->access].overlaps(access)) found.add({at->call, label_of(*at)});
      }
    } else {
      if (!index_) index_ = std::make_unique<Index>(program.buffers[access.buffer].bytes);
      for (; index_->entries < entries_.size(); ++index_->entries) {
        const Entry entry = entries_[index_->entries];
        if (entry.call < retired) continue;
        const Access& touched = program.accesses[entry.access];
        index_->records.add({touched.begin, touched.end}, {entry.call, label_of(entry)});
      }
      index_->records.find({access.begin, access.end}, since, found);
    }
    found.fold(0);
  }

 private:
  static constexpr int kFewEntries = 8;

  struct Index {
    explicit Index(std::int64_t bytes) : records(bytes) {}

    AccessIndex records;
    std::size_t entries = 0;
  };

  std::vector<Entry> entries_;
  std::unique_ptr<Index> index_;
};

}  // namespace streamproof
