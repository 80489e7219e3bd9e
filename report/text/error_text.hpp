#pragma once

#include <string>

#include "report/text/style.hpp"
#include "support/error.hpp"

namespace streamproof::report {

// `FILE:LINE:COLUMN: error: ...`, then the line with a caret, then the fix.
std::string error_text(const InputError& error, const Style& style);

}  // namespace streamproof::report
