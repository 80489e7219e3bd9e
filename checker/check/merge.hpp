#pragma once

#include "checker/check/check.hpp"

namespace streamproof {

// One result for two recordings of a job, which share no ids. The first one's findings keep their
// causes, unless only the second has an error.
CheckResult merge_results(CheckResult first, CheckResult second);

}  // namespace streamproof
