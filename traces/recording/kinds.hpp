// What can be settled about a recorded program's calls only once all of it has been read.
#pragma once

#include "model/schedule/program.hpp"
#include "model/schedule/symbols.hpp"

namespace streamproof::traces {

// Makes bytes the elements of each buffer that is viewed off its own elements' bounds, and gives
// plain copies, fills and reads their own kinds.
void settle_kinds(Program& program, const Symbols& symbols);

}  // namespace streamproof::traces
