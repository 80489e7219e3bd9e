// The words that the formats of `explore` share. Nothing here is escaped.
#pragma once

#include <string>

#include "api/streamproof.hpp"

namespace streamproof::report {

struct StopWords {
  std::string_view key;
  std::string_view reason;
};

const StopWords& words_for(explorer::StopReason reason);

// `shard[0:1024] holds backward2 from rank 0 in place of backward0`
std::string damage_text(const Schedule& run, const explorer::Damage& damage);
std::string overlay_text(const explorer::Outcome& outcome);

}  // namespace streamproof::report
