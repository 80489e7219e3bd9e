// PyTorch's Flight Recorder dumps, as pickles or JSON.
#pragma once

#include <string>
#include <vector>

#include "model/hung_job.hpp"
#include "support/limits.hpp"

namespace streamproof::traces {

// Each path is a file or a folder, and together they hold one job. Other files are passed over, and
// a dump that cannot be read counts as missing; a caveat tells of both.
HungJob read_dumps(const std::vector<std::string>& paths, const Limits& limits = {});

}  // namespace streamproof::traces
