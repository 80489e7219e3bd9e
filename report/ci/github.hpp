#pragma once

#include <string>
#include <string_view>

namespace streamproof::report {

// Printable lines for a job's log, in none of which GitHub's runner will see a command.
std::string without_workflow_commands(std::string_view lines);

}  // namespace streamproof::report
