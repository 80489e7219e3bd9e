#include "traces/flight_recorder/groups.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include <fmt/core.h>

#include "model/order/matching.hpp"

namespace streamproof::traces {
namespace {

bool lists_rank(const std::vector<RankId>& members, RankId rank) {
  return std::find(members.begin(), members.end(), rank) != members.end();
}

// Empty if they are unknown.
std::vector<RankId> stated_members(const Dump& dump, NameId name, RankId world_size,
                                   const Symbols& symbols) {
  const DumpGroup& group = dump.groups.at(name);
  if (lists_rank(group.members, dump.rank)) {
    const bool distinct =
        std::set(group.members.begin(), group.members.end()).size() == group.members.size();
    return distinct ? group.members : std::vector<RankId>();
  }
  const std::string_view description = symbols.name(group.description);
  if (description != "default_pg" && (!description.empty() || symbols.name(name) != "0")) return {};
  if (!group.members.empty()) {
    throw InputError({dump.path},
                     fmt::format("its name says rank {}, which its job does not have", dump.rank),
                     "the name of each dump must hold its global rank");
  }
  std::vector<RankId> everyone(world_size);
  std::iota(everyone.begin(), everyone.end(), 0);
  return everyone;
}

// One name can stand for several groups with different members.
std::vector<DumpedGroup> collect_groups(const std::vector<const Dump*>& dumps,
                                        const Symbols& symbols, const Limit& memory) {
  constexpr std::uint64_t kBytesPerMember = 64;  // here, in the schedule and in the diagnosis
  std::uint64_t bytes = 0;                       // one short entry can bring in a group of everyone
  std::vector<DumpedGroup> groups;
  std::map<std::tuple<NameId, NameId, std::vector<RankId>>, std::size_t> known;
  for (const Dump* dump : dumps) {
    if (dump == nullptr) continue;
    std::map<std::pair<NameId, NameId>, std::size_t> own;
    for (std::uint32_t e = 0; e < dump->entries.size(); ++e) {
      const DumpEntry& entry = dump->entries[e];
      const auto [at, first] = own.try_emplace({entry.group, entry.backend});
      if (first) {
        const auto members = stated_members(*dump, entry.group, dumps.size(), symbols);
        const auto [found, added] =
            known.try_emplace({entry.group, entry.backend, members}, groups.size());
        if (added) {
          bytes += members.size() * kBytesPerMember;
          memory.enforce(bytes, dump->path);
          groups.push_back({entry.group,
                            entry.backend,
                            dump->groups.at(entry.group).description,
                            members,
                            {},
                            members.empty()});
        }
        at->second = found->second;
        DumpedGroup& group = groups[at->second];
        group.callers.push_back(dump->rank);
        if (group.members_guessed) group.members.push_back(dump->rank);
      }
      DumpedGroup& group = groups[at->second];
      if (entry.transfer.point_to_point()) {
        group.has_messages = true;
      } else {
        group.windows[dump->rank].entries.push_back(e);
        group.sequence_numbers.push_back(entry.sequence);
      }
    }
  }
  return groups;
}

class WindowAligner {
 public:
  WindowAligner(DumpedGroup& group, const std::vector<const Dump*>& dumps)
      : group_(group), dumps_(dumps), numbers_(group.sequence_numbers) {}

  void run() {
    std::sort(numbers_.begin(), numbers_.end());
    numbers_.erase(std::unique(numbers_.begin(), numbers_.end()), numbers_.end());
    choose_starts();
    for (auto& [rank, window] : group_.windows) place(*dumps_[rank], window);
    for (const RankId rank : group_.members) {
      if (dumps_[rank] != nullptr && !group_.windows.contains(rank)) {
        place_empty(*dumps_[rank], group_.windows[rank]);
      }
    }
    mark_stale();
  }

 private:
  template <class Predicate>
  bool any_dump(Predicate holds) const {
    return std::any_of(group_.members.begin(), group_.members.end(),
                       [&](RankId rank) { return dumps_[rank] && holds(*dumps_[rank]); });
  }

  // Older versions count messages with collectives, so that ranks number one call differently,
  // even when the messages have long left the ring buffers.
  void choose_starts() {
    if (!any_dump([](const Dump& dump) { return !dump.from_start; })) {
      if (group_.has_messages) renumber();
      return;
    }
    const bool counts_messages = any_dump([&](const Dump& dump) {
      const auto found = dump.groups.find(group_.name);
      return found != dump.groups.end() && found->second.counts_messages;
    });
    const bool old_format = any_dump([](const Dump& dump) { return dump.old_format; });
    const auto numbered = [](const DumpEntry& entry, std::uint32_t) { return entry.sequence; };
    if (counts_messages || (old_format && completed_calls_differ(numbered))) {
      start_from_last_completed();
    } else if (old_format && last_completed_numbers_differ()) {
      group_.alignment = Alignment::Assumed;
    }
  }

  // How many entries there are up to the last one that is over.
  std::uint32_t count_over(RankId rank, const GroupWindow& window) const {
    const auto last = std::find_if(window.entries.rbegin(), window.entries.rend(), [&](auto e) {
      return dumps_[rank]->entries[e].progress >= Progress::Retired;
    });
    return window.entries.rend() - last;
  }

  // `position` places an entry, given its index in the group's collectives.
  template <class Position>
  bool completed_calls_differ(Position position) const {
    std::map<std::int64_t, const Transfer*> seen;
    for (const auto& [rank, window] : group_.windows) {
      for (std::uint32_t i = count_over(rank, window); i-- > 0;) {
        const DumpEntry& entry = dumps_[rank]->entries[window.entries[i]];
        const auto known = seen.try_emplace(position(entry, window.first + i), &entry.transfer);
        if (differ(*known.first->second, entry.transfer)) return true;
      }
    }
    return false;
  }

  bool last_completed_numbers_differ() const {
    std::set<std::int64_t> last;
    for (const auto& [rank, window] : group_.windows) {
      const std::uint32_t over = count_over(rank, window);
      if (over > 0) last.insert(dumps_[rank]->entries[window.entries[over - 1]].sequence);
    }
    return last.size() > 1;
  }

  // Once a job has come to rest, the members have mostly completed the same collectives.
  void start_from_last_completed() {
    std::uint32_t most = 0;
    for (const auto& [rank, window] : group_.windows) {
      most = std::max(most, count_over(rank, window));
    }
    for (auto& [rank, window] : group_.windows) window.first = most - count_over(rank, window);
    group_.alignment = group_.windows.empty() ? Alignment::Exact : Alignment::Assumed;
    if (completed_calls_differ([](const DumpEntry&, std::uint32_t index) { return index; })) {
      group_.alignment = Alignment::Unknown;
      for (auto& [rank, window] : group_.windows) {
        window.entries.erase(window.entries.begin(),
                             window.entries.begin() + count_over(rank, window));
        window.first = 0;
      }
    }
    renumber();
  }

  // The windows keep their starts, and a collective has the number that its lowest rank gives it.
  void renumber() {
    by_counting_ = true;
    numbers_.clear();
    for (auto at = group_.windows.rbegin(); at != group_.windows.rend(); ++at) {
      const auto& [rank, window] = *at;
      numbers_.resize(std::max<std::size_t>(numbers_.size(), window.end()));
      for (std::size_t i = 0; i < window.entries.size(); ++i) {
        numbers_[window.first + i] = dumps_[rank]->entries[window.entries[i]].sequence;
      }
    }
  }

  // An aborted call counts as completed. So a window is not stale if a rank that has come as far as
  // any still waits in the call that it lacks.
  void mark_stale() {
    std::uint32_t awaited = kNone;
    for (const auto& [rank, window] : group_.windows) {
      if (window.end() >= joined_) {
        awaited = std::min(awaited, std::max(window.first, window.completed));
      }
    }
    for (auto& [rank, window] : group_.windows) {
      window.stale = window.end() < std::min(joined_, awaited);
    }
  }

  // How many collectives have a number up to this one.
  std::uint32_t count_to(std::int64_t number) const {
    return std::upper_bound(numbers_.begin(), numbers_.end(), number) - numbers_.begin();
  }

  // The status is that of the group's latest call, which may have been a message.
  std::optional<DumpGroup> status(const Dump& dump) const {
    const auto found = dump.groups.find(group_.name);
    if (group_.has_messages || by_counting_ || found == dump.groups.end() ||
        found->second.last_enqueued < 0) {
      return std::nullopt;
    }
    return DumpGroup{0, {}, found->second.last_enqueued, found->second.last_completed};
  }

  void place(const Dump& dump, GroupWindow& window) {
    std::vector<std::uint32_t>& entries = window.entries;
    const auto place_of = [&](std::uint32_t e) { return count_to(dump.entries[e].sequence) - 1; };
    if (!dump.gapless &&
        !by_counting_) {  // what was left out had completed, and so had all before it
      auto first = entries.end() - 1;
      while (first != entries.begin() && place_of(first[-1]) + 1 == place_of(*first)) --first;
      entries.erase(entries.begin(), first);
    }
    if (!by_counting_) window.first = place_of(entries.front());
    const auto known = status(dump);
    if (known && known->last_enqueued == dump.entries[entries.back()].sequence) {
      window.completed = std::min(window.first, count_to(known->last_completed));
    }
    for (std::uint32_t i = 0; i < entries.size(); ++i) {
      const DumpEntry& entry = dump.entries[entries[i]];
      const std::uint32_t index = window.first + i;
      if (entry.progress == Progress::Completed) {
        window.completed = index + 1;
        if (needs_every_member(entry.transfer.kind)) joined_ = std::max(joined_, index + 1);
      } else if (entry.progress != Progress::Retired || i + 1 == entries.size()) {
        first_pending_ = std::min(first_pending_, index);
      }
    }
  }

  // Without its status, a rank is taken to have done what its peers finished, and no more: a call
  // that it had issued and not finished would be in its dump.
  void place_empty(const Dump& dump, GroupWindow& window) const {
    if (dump.from_start) return;
    const auto known = status(dump);
    if (known && !numbers_.empty() && known->last_enqueued <= numbers_.back()) {
      window.first = count_to(known->last_enqueued);
      window.completed = count_to(std::min(known->last_completed, known->last_enqueued));
    } else {
      window.first = std::min<std::uint32_t>(first_pending_, numbers_.size());
    }
  }

  DumpedGroup& group_;
  const std::vector<const Dump*>& dumps_;
  std::vector<std::int64_t>& numbers_;
  bool by_counting_ = false;             // and not by sequence number
  std::uint32_t first_pending_ = kNone;  // on any rank
  std::uint32_t joined_ = 0;             // how many collectives every member must have issued
};

}  // namespace

std::vector<DumpedGroup> find_groups(const std::vector<const Dump*>& dumps, const Symbols& symbols,
                                     const Limit& memory) {
  std::vector<DumpedGroup> groups = collect_groups(dumps, symbols, memory);
  for (DumpedGroup& group : groups) WindowAligner(group, dumps).run();
  return groups;
}

}  // namespace streamproof::traces
