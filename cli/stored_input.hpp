// Keeps a report from replacing what a user has stored, as when its file name was left out and the
// first input took that place.
#pragma once

#include <string>

namespace streamproof::cli {

// Throws an InputError if `path` is `-`, or holds a spec, a baseline, a counterexample, a rank of a
// recording or a measured trace.
void require_room_for_report(const std::string& path);

}  // namespace streamproof::cli
