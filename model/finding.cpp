#include "model/finding.hpp"

#include <fmt/core.h>

#include "support/hash.hpp"

namespace streamproof {

// Baselines store the result, so what goes into it must never change.
std::string fingerprint(const Finding& finding) {
  const Schedule& run = *finding.run;
  Hash hash;
  hash.add(to_string(finding.kind));
  for (const Operation& op : finding.ops) {
    const Program& program = run.program_of(op.rank);
    const Call& call = program.calls[op.call];
    hash.add(run.text(call.pattern)).add(run.text(program.streams[call.stream].name));
    // A recorded stack may go on past its innermost frames, to reach the user's own.
    std::size_t depth = run.has_python_stacks() ? 3 : SIZE_MAX;
    for (FrameId f = call.frame; f != kNone && depth-- > 0; f = program.frames[f].parent) {
      if (program.frames[f].kind == Frame::Kind::Function)
        hash.add(run.text(program.frames[f].name));
    }
    hash.add("");
  }
  if (finding.range) {
    hash.add(run.text(run.program_of(finding.rank).buffers[finding.range->buffer].name));
  }
  return fmt::format("{:016x}", hash.value());
}

}  // namespace streamproof
