// Lines up the dumps of all ranks, whose ring buffers hold different stretches of the job.
#pragma once

#include "traces/flight_recorder/dump.hpp"

namespace streamproof::traces {

// The dumps are in order of their ranks. `schedule` has its name, symbols and caveats so far.
HungJob assemble_job(const std::vector<Dump>& dumps, const StackTable& stacks, Schedule schedule,
                     const Limits& limits);

}  // namespace streamproof::traces
