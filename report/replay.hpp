// The results of `replay`, as text and as JSON.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "replay/replay.hpp"
#include "report/heading.hpp"
#include "report/text/style.hpp"

namespace streamproof::report {

struct Replayed {
  std::optional<Finding> finding;  // nothing if the input has none
  replay::ReplayOutcome outcome;
};

struct ReplayResult {
  Heading heading;
  std::optional<Heading> against;
  replay::Platform platform;
  bool full_size = false;
  std::vector<Replayed> replays;  // at least one
  bool against_is_safe = true;    // by `check`; it has no part in the verdict

  replay::ReplayVerdict verdict() const;
  std::vector<Caveat> caveats() const {
    std::vector<Caveat> all = replays.front().outcome.forcing.run->caveats;
    if (!against_is_safe && verdict() != replay::ReplayVerdict::Confirmed) {
      all.push_back(
          {"only this forcing was tried: `check` does not find the other schedule safe, so replay "
           "that by itself too"});
    }
    return all;
  }
};

std::string replay_text(const ReplayResult& result, const Style& style);
std::string replay_json(const std::vector<ReplayResult>& results);

// The words that the formats share. Nothing here is escaped.
std::string summarise(const Replayed& replayed);
std::vector<std::string> replay_notes(const ReplayResult& result, const Replayed& replayed);
std::vector<std::string> replay_details(const ReplayResult& result, const Replayed& replayed);
std::string describe_platform(const ReplayResult& result);
std::string stamp_digits(replay::Cell stamp);
// The call that left a stamp on this rank, if one did.
std::optional<Operation> stamp_writer(const Schedule& run, RankId rank, replay::Cell stamp);

}  // namespace streamproof::report
