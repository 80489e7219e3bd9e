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

CallId OlderInstances::find(const Question& question, Tools& tools) {
  constexpr std::size_t kLongSearch = 8;
  const std::pair key(tools.program.calls[question.later].statement, question.access);
  const auto known = searches_.find(key);
  if (known != searches_.end() && still_holds(known->second, question, tools.program)) {
    Search& search = known->second;
    const CallId floor = std::max(question.since, search.question.newest + 1);
    const CallId older = std::exchange(search.answer, kNone);
    search.question = question;
    search_down_to(floor, search, tools);
    if (search.answer != kNone || older == kNone || older < question.since) return search.answer;
    const std::optional<Conflict> again = tools.conflicts.between(older, question.later);
    if (again && again->kind == question.kind) return search.answer = older;
  }
  if (known != searches_.end()) searches_.erase(known);
  Search search{question};
  search_down_to(question.since, search, tools);
  if (search.calls >= kLongSearch) searches_.emplace(key, search);
  return search.answer;
}

bool OlderInstances::still_holds(const Search& search, const Question& question,
                                 const Program& program) {
  const std::span<const Access> accesses = program.accesses_of(question.later);
  const Access& before = program.accesses_of(search.question.later)[question.access];
  const Access& now = accesses[question.access];
  const auto still_blocks = [&](const auto& entry) {
    const auto& [place, blocker] = entry;
    if (place >= accesses.size()) return false;
    const Access& access = accesses[place];
    return access.buffer == blocker.buffer && access.mode == blocker.mode &&
           access.begin < blocker.first_end && blocker.last_begin < access.end;
  };
  return search.question.since <= question.since && before.mode == now.mode &&
         before.begin <= now.begin && now.end <= before.end &&
         std::all_of(search.blockers.begin(), search.blockers.end(), still_blocks);
}

void OlderInstances::block(Search& search, const Access& earlier, std::uint32_t place,
                           const Access& later) {
  const Blocker first{later.buffer, later.mode, earlier.begin, earlier.end};
  Blocker& blocker = search.blockers.try_emplace(place, first).first->second;
  blocker.last_begin = std::max(blocker.last_begin, earlier.begin);
  blocker.first_end = std::min(blocker.first_end, earlier.end);
  ++search.calls;
}

// It looks ever further back, so that a near answer costs little however many calls lie behind it.
void OlderInstances::search_down_to(CallId floor, Search& search, Tools& tools) {
  constexpr std::uint64_t kWidening = 16;
  const Question& question = search.question;
  const std::span<const Access> accesses = tools.program.accesses_of(question.later);
  const auto label_of = [&](AccessLog::Entry entry) { return tools.like_calls.label(entry.call); };
  CallId searched = question.newest + 1;
  for (std::uint64_t window = kWidening; searched > floor; window *= kWidening) {
    const auto since = static_cast<CallId>(searched - floor > window ? searched - window : floor);
    log_.find(tools.program, accesses[question.access], since, 0, label_of, tools.found);
    const std::span<AccessRecord> found = tools.found.all();
    std::sort(found.begin(), found.end(),
              [](AccessRecord a, AccessRecord b) { return a.call > b.call; });
    for (const AccessRecord record : found) {
      if (record.call >= searched) continue;
      const Conflict conflict = tools.conflicts.between(record.call, question.later).value();
      if (conflict.kind == question.kind) {
        search.answer = record.call;
        return;
      }
      const Access& earlier = tools.program.accesses_of(record.call)[conflict.earlier];
      block(search, earlier, conflict.later, accesses[conflict.later]);
    }
    searched = since;
  }
}

}  // namespace streamproof
