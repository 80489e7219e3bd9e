// The calls of Flight Recorder dumps in words. Nothing here is escaped.
#pragma once

#include <string>
#include <vector>

#include "api/streamproof.hpp"

namespace streamproof {

std::string_view dumped_group_name(const HungJob& job, const Operation& op);

// `all_reduce of 8 f32, collective 12 of group 0 (default_pg)`
std::string describe_dumped_call(const HungJob& job, const Operation& op);

}  // namespace streamproof
