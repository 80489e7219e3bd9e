// Runs a program, with no shell and no input, and collects what it prints.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace streamproof::cli {

struct Captured {
  bool succeeded = false;
  std::string out;
  std::string err;
};

// The program is looked for on the PATH, runs in the C locale, and does not see the variable
// `hidden`. An InputError says if it cannot be started.
Captured capture(std::vector<std::string> words, std::string_view hidden = {});

}  // namespace streamproof::cli
