// Lines up the dumps of all ranks, whose ring buffers hold different parts of the job.
#pragma once

#include "model/schedule/builder.hpp"
#include "traces/flight_recorder/dump.hpp"

namespace streamproof::traces {

// The dumps are in order of their ranks. `builder` has the caveats so far.
HungJob assemble_job(const std::vector<Dump>& dumps, const StackTable& stacks,
                     ScheduleBuilder builder, const Limits& limits);

}  // namespace streamproof::traces
