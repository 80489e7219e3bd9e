// Turns the inputs of `replay` into the forcings to run.
#pragma once

#include "api/streamproof.hpp"

namespace streamproof::api {

std::vector<ReplayReport> plan_replays_alone(const ReplayRequest& request, const Options& options);

}  // namespace streamproof::api
