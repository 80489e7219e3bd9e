// Pairs the findings of two revisions. Errors pair occurrence by occurrence, so a finding may be in
// part new and in part kept. Other findings pair by how many share a fingerprint.
#pragma once

#include <vector>

#include "checker/check/check.hpp"

namespace streamproof {

struct FindingChanges {
  std::vector<Finding> added;  // of the new revision
  std::vector<Finding> kept;   // of the new revision
  std::vector<Finding> fixed;  // of the old
};

FindingChanges compare_findings(const CheckResult& before, const CheckResult& after);

}  // namespace streamproof
