// The files that the ranks of one job leave: a trace or a dump each.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace streamproof::traces {

// The rank in each of a job's file names: the number after `rank`, or else the last number that
// tells the files apart. Empty if there is no such number.
std::vector<std::uint64_t> ranks_in_names(const std::vector<std::string>& paths);

// The regular files of a folder, in order of their names and without hidden ones.
std::vector<std::string> files_in(const std::string& folder);

}  // namespace streamproof::traces
