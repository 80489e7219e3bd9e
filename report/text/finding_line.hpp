// A finding in one line, for lists.
#pragma once

#include <string>

#include "model/finding.hpp"
#include "report/describe.hpp"

namespace streamproof::report {

// Neither is escaped.
std::string place_of(const Site& site);        // `zero2.yaml:15`, or empty without a line
std::string place_of(const Finding& finding);  // of its last operation

// `write-after-read: backward2 may overwrite ipg[0] ...  zero2.yaml:15`, for a terminal.
std::string finding_line(const Finding& finding);

}  // namespace streamproof::report
