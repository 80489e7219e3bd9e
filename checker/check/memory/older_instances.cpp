#include "checker/check/memory/older_instances.hpp"

#include <algorithm>
#include <utility>

namespace streamproof {

bool LikeCalls::ByAccesses::operator()(CallId x, CallId y) const {
  const std::span<const Access> a = program->accesses_of(x);
  const std::span<const Access> b = program->accesses_of(y);
  return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end());
}

std::uint32_t LikeCalls::label(CallId call) {
  const auto [place, fresh] = labels_.try_emplace(call);
  if (fresh) place->second = *firsts_.insert(call).first;
  return place->second;
}

CallId OlderInstances::find(const Query& query, Scratch& scratch) {
  constexpr std::size_t kLongSearch = 8;
  const std::pair key(scratch.program.calls[query.later].statement, query.access);
  const auto known = searches_.find(key);
  if (known != searches_.end() && still_holds(known->second, query, scratch.program)) {
    CachedSearch& search = known->second;
    const CallId floor = std::max(query.since, search.query.newest + 1);
    const CallId older = std::exchange(search.answer, kNone);
    search.query = query;
    search_down_to(floor, search, scratch);
    if (search.answer != kNone || older == kNone || older < query.since) return search.answer;
    const std::optional<Conflict> again = scratch.conflicts.between(older, query.later);
    if (again && again->kind == query.kind) return search.answer = older;
  }
  if (known != searches_.end()) searches_.erase(known);
  CachedSearch search{query};
  search_down_to(query.since, search, scratch);
  if (search.calls >= kLongSearch) searches_.emplace(key, search);
  return search.answer;
}

bool OlderInstances::still_holds(const CachedSearch& search, const Query& query,
                                 const Program& program) {
  const std::span<const Access> accesses = program.accesses_of(query.later);
  const Access& before = program.accesses_of(search.query.later)[query.access];
  const Access& now = accesses[query.access];
  const auto still_blocks = [&](const auto& entry) {
    const auto& [place, blocker] = entry;
    if (place >= accesses.size()) return false;
    const Access& access = accesses[place];
    return access.buffer == blocker.buffer && access.mode == blocker.mode &&
           access.begin < blocker.first_end && blocker.last_begin < access.end;
  };
  return search.query.since <= query.since && before.mode == now.mode &&
         before.begin <= now.begin && now.end <= before.end &&
         std::all_of(search.blockers.begin(), search.blockers.end(), still_blocks);
}

void OlderInstances::block(CachedSearch& search, const Access& earlier, std::uint32_t place,
                           const Access& later) {
  const Blocker first{later.buffer, later.mode, earlier.begin, earlier.end};
  Blocker& blocker = search.blockers.try_emplace(place, first).first->second;
  blocker.last_begin = std::max(blocker.last_begin, earlier.begin);
  blocker.first_end = std::min(blocker.first_end, earlier.end);
  ++search.calls;
}

// It looks ever further back, so that a near answer costs little however many calls lie behind it.
void OlderInstances::search_down_to(CallId floor, CachedSearch& search, Scratch& scratch) {
  constexpr std::uint64_t kWidening = 16;
  const Query& query = search.query;
  const std::span<const Access> accesses = scratch.program.accesses_of(query.later);
  const auto label_of = [&](AccessLog::Entry entry) {
    return scratch.like_calls.label(entry.call);
  };
  CallId searched = query.newest + 1;
  for (std::uint64_t window = kWidening; searched > floor; window *= kWidening) {
    const auto since = static_cast<CallId>(searched - floor > window ? searched - window : floor);
    log_.find(scratch.program, accesses[query.access], since, 0, label_of, scratch.found);
    const std::span<AccessRecord> found = scratch.found.all();
    std::sort(found.begin(), found.end(),
              [](AccessRecord a, AccessRecord b) { return a.call > b.call; });
    for (const AccessRecord record : found) {
      if (record.call >= searched) continue;
      const Conflict conflict = scratch.conflicts.between(record.call, query.later).value();
      if (conflict.kind == query.kind) {
        search.answer = record.call;
        return;
      }
      const Access& earlier = scratch.program.accesses_of(record.call)[conflict.earlier];
      block(search, earlier, conflict.later, accesses[conflict.later]);
    }
    searched = since;
  }
}

}  // namespace streamproof
