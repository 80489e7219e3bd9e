#pragma once

#include "checker/check/check.hpp"
#include "cli/command.hpp"

namespace streamproof::cli {

constexpr ExitCode exit_code_of(Verdict verdict) {
  if (verdict == Verdict::Incomplete) return ExitCode::NoAnswer;
  return verdict == Verdict::Unsafe ? ExitCode::Found : ExitCode::Fine;
}

}  // namespace streamproof::cli
