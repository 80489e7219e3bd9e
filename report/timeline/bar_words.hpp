// What is written on and about the bar of one call.
#pragma once

#include "report/timeline/string_table.hpp"

namespace streamproof::report::timeline {

// With its kind, name, subtitle, details and source, and no place yet.
Bar bar_for(const Schedule& run, CallRef call, StringTable& strings);

std::string name_of(const Schedule& run, CallRef call);
std::string_view verb_of(AccessMode mode);  // `reads`

}  // namespace streamproof::report::timeline
