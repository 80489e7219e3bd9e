// A pair of calls takes the first name that fits it. Where other accesses give a statement's latest
// call a better name than the one that is sought, an older call may still earn that.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "checker/check/memory/access_log.hpp"
#include "checker/check/memory/conflicts.hpp"

namespace streamproof {

// Gives calls with equal accesses one label, since the latest stands for them all.
class LikeCalls {
 public:
  explicit LikeCalls(const Program& program) : firsts_(ByAccesses{&program}) {}

  std::uint32_t label(CallId call);

 private:
  struct ByAccesses {
    const Program* program;
    bool operator()(CallId x, CallId y) const;
  };

  std::set<CallId, ByAccesses> firsts_;
  std::unordered_map<CallId, CallId> labels_;
};

// The calls of one statement in one shadow.
class OlderInstances {
 public:
  struct Query {
    FindingKind kind;
    CallId later;
    std::uint32_t access;  // among those of `later`
    CallId since;
    CallId newest;  // of the calls here that overlap the access
  };
  struct Scratch {
    const Program& program;
    Conflicts conflicts{program};
    LikeCalls like_calls{program};
    LatestAccesses found;
  };

  void add(AccessLog::Entry entry) { log_.add(entry); }

  // The latest call that makes a pair of this kind, or kNone.
  CallId find(const Query& query, Scratch& scratch);

 private:
  // An access of the later call that gave earlier calls another name. Any like it still does, if it
  // begins before the first of theirs ends, and ends after the last of theirs begins.
  struct Blocker {
    BufferId buffer;
    AccessMode mode;
    std::int64_t last_begin;
    std::int64_t first_end;
  };
  // A long search, which the next turn of a loop need not repeat: all after `answer` was blocked.
  struct CachedSearch {
    Query query;
    CallId answer = kNone;
    std::map<std::uint32_t, Blocker> blockers;  // by their places among the later accesses
    std::size_t calls = 0;
  };

  static bool still_holds(const CachedSearch& search, const Query& query, const Program& program);
  static void block(CachedSearch& search, const Access& earlier, std::uint32_t place,
                    const Access& later);
  void search_down_to(CallId floor, CachedSearch& search, Scratch& scratch);

  AccessLog log_;
  std::map<std::pair<StatementId, std::uint32_t>, CachedSearch> searches_;  // by the later access
};

}  // namespace streamproof
