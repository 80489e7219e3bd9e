// The statements of an input that wait or mark, and how each can be taken out.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "checker/fix/trial.hpp"

namespace streamproof::audit {

struct Wait {
  fix::SiteId site = kNone;
  fix::SourceLine where;
  std::string text;
  fix::FixKind kind = fix::FixKind::WaitStream;
  // What stands in its place: `pass`, or the parts of it that have other effects. None if the
  // statement has no line of its own.
  std::optional<std::string> remainder;
  bool open_to_advice = true;  // it is the user's own, and is known to do nothing else
  bool is_timer = false;
  bool seen = false;            // in one of the runs that were looked at
  bool orders_nothing = false;  // `check` calls it redundant in each combination that has it
};

// In the order of their files and lines.
std::vector<Wait> find_waits(const fix::Editor& editor, const fix::Trial& original);

}  // namespace streamproof::audit
