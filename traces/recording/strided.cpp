#include "traces/recording/strided.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

namespace streamproof::traces {
namespace {

constexpr std::int64_t kMaxRunsInView = 1024;
constexpr std::size_t kMaxRunsInProgram = 4'000'000;
constexpr std::int64_t kMaxViewComparisons = 100'000'000;

using Bytes = std::pair<std::int64_t, std::int64_t>;

// The bytes of an access, or of one turn of its outer repeats.
struct View {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::span<const StridedAccess::Repeat> repeats;

  std::int64_t stride() const { return repeats.empty() ? 0 : repeats.back().stride; }
  std::int64_t count() const { return repeats.back().count; }
  std::int64_t turn_extent() const { return end - begin - (count() - 1) * stride(); }
  View turn(std::int64_t index) const {
    const std::int64_t first = begin + index * stride();
    return {first, first + turn_extent(), repeats.first(repeats.size() - 1)};
  }
  // Whether more turns at either end would leave the bytes of `other` alone.
  bool surrounds(const View& other) const {
    return begin - stride() + turn_extent() <= other.begin &&
           other.end <= begin + count() * stride();
  }

  bool operator<(const View& other) const {
    if (begin != other.begin || end != other.end)
      return Bytes(begin, end) < Bytes(other.begin, other.end);
    return std::ranges::lexicographical_compare(repeats, other.repeats);
  }
};

class SharedBytes {
 public:
  void add(BufferId buffer, const View& view) { views_[buffer].try_emplace(view); }

  // Null once the comparisons have run out.
  const std::set<Bytes>* of(BufferId buffer, const View& view) {
    auto& views = views_[buffer];
    std::set<Bytes>& shared = views[view];
    if (!shared.empty()) return &shared;
    for (const auto& [other, unused] : views) {
      if (other.begin >= view.end) break;
      // Both must keep the same bytes.
      const auto bytes = other < view ? find(other, view) : find(view, other);
      if (left_ < 0) {
        shared.clear();
        return nullptr;
      }
      if (bytes) shared.insert(*bytes);
    }
    return &shared;
  }

 private:
  std::optional<Bytes> find(const View& a, const View& b) {
    if (--left_ < 0 || a.end <= b.begin || b.end <= a.begin) return std::nullopt;
    if (a.stride() < b.stride()) return find(b, a);
    if (a.repeats.empty()) return Bytes(std::max(a.begin, b.begin), std::min(a.end, b.end));
    // After this many turns within `b`, the next ones lie against its turns as those did.
    std::int64_t phases = b.repeats.empty() ? 1 : b.stride() / std::gcd(a.stride(), b.stride());
    const std::int64_t before = b.begin - a.turn(0).end;
    std::int64_t index = before < 0 ? 0 : before / a.stride() + 1;
    for (; index < a.count() && phases > 0 && left_ >= 0; ++index) {
      const View turn = a.turn(index);
      if (turn.begin >= b.end) break;
      if (const auto bytes = find(turn, b)) return bytes;
      if (!b.repeats.empty() && b.surrounds(turn)) --phases;
    }
    return std::nullopt;
  }

  std::map<BufferId, std::map<View, std::set<Bytes>>> views_;
  std::int64_t left_ = kMaxViewComparisons;
};

std::vector<bool> buffers_on_several_streams(const Program& program) {
  std::vector<std::optional<StreamId>> first(program.buffers.size());
  std::vector<bool> several(program.buffers.size());
  for (CallId id = 0; id < program.calls.size(); ++id) {
    for (const Access& access : program.accesses_of(id)) {
      std::optional<StreamId>& stream = first[access.buffer];
      if (!stream) stream = program.calls[id].stream;
      if (*stream != program.calls[id].stream) several[access.buffer] = true;
    }
  }
  return several;
}

bool has_few_runs(const StridedAccess& view) {
  std::int64_t runs = 1;
  for (const StridedAccess::Repeat& repeat : view.repeats) {
    if (repeat.count > kMaxRunsInView / runs) return false;
    runs *= repeat.count;
  }
  return true;
}

void append_runs(const Access& hull, const StridedAccess& view, std::vector<Access>& accesses) {
  const std::size_t first = accesses.size();
  accesses.push_back({hull.buffer, hull.mode, hull.begin, hull.begin + view.length});
  for (const StridedAccess::Repeat& repeat : view.repeats) {
    const std::size_t last = accesses.size();
    for (std::int64_t turn = 1; turn < repeat.count; ++turn) {
      for (std::size_t run = first; run < last; ++run) {
        Access moved = accesses[run];
        moved.begin += turn * repeat.stride;
        moved.end += turn * repeat.stride;
        accesses.push_back(moved);
      }
    }
  }
}

}  // namespace

bool split_strided(Program& program, const std::vector<StridedAccess>& strided) {
  if (strided.empty()) return true;
  const std::vector<bool> shared = buffers_on_several_streams(program);
  std::vector<const StridedAccess*> runs_of(program.accesses.size());
  std::vector<bool> has_gaps(program.buffers.size());
  for (const StridedAccess& view : strided) {
    const BufferId buffer = program.accesses[view.access].buffer;
    if (!shared[buffer]) continue;
    runs_of[view.access] = &view;
    has_gaps[buffer] = true;
  }
  const auto view_at = [&](std::size_t index) {
    View view{program.accesses[index].begin, program.accesses[index].end};
    if (runs_of[index] != nullptr) view.repeats = runs_of[index]->repeats;
    return view;
  };
  SharedBytes shared_bytes;
  for (std::size_t index = 0; index < program.accesses.size(); ++index) {
    const BufferId buffer = program.accesses[index].buffer;
    if (has_gaps[buffer]) shared_bytes.add(buffer, view_at(index));
  }

  std::vector<Access> accesses;
  std::vector<std::uint32_t> moved_to;
  bool exact = true;
  for (std::size_t index = 0; index < program.accesses.size(); ++index) {
    const Access& access = program.accesses[index];
    moved_to.push_back(static_cast<std::uint32_t>(accesses.size()));
    const std::size_t added = accesses.size() - index;
    if (runs_of[index] == nullptr) {
      accesses.push_back(access);
    } else if (has_few_runs(*runs_of[index]) && added < kMaxRunsInProgram) {
      append_runs(access, *runs_of[index], accesses);
    } else if (const std::set<Bytes>* kept = added < 2 * kMaxRunsInProgram
                                                 ? shared_bytes.of(access.buffer, view_at(index))
                                                 : nullptr) {
      for (const auto& [begin, end] : *kept) {
        accesses.push_back({access.buffer, access.mode, begin, end});
      }
    } else {
      accesses.push_back(access);
      exact = false;
    }
  }
  moved_to.push_back(static_cast<std::uint32_t>(accesses.size()));

  for (Call& call : program.calls) call.first_access = moved_to[call.first_access];
  for (Transfer& transfer : program.transfers) {
    if (transfer.input != kNone) transfer.input = moved_to[transfer.input];
    if (transfer.output != kNone) transfer.output = moved_to[transfer.output];
  }
  program.accesses = std::move(accesses);
  return exact;
}

}  // namespace streamproof::traces
