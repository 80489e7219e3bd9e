#pragma once

#include <string_view>

#include "model/schedule/program.hpp"
#include "model/schedule/symbols.hpp"

namespace streamproof::traces {

// A host and a default stream with no calls: what an absent rank has, and any other starts from.
inline Program empty_program(Symbols& symbols, std::string_view stream = "default") {
  Program program;
  program.streams = {{symbols.intern("host")}, {symbols.intern(stream)}};
  return program;
}

}  // namespace streamproof::traces
