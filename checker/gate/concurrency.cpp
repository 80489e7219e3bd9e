#include "checker/gate/concurrency.hpp"

#include "checker/simulate/usage.hpp"
#include "model/order/clocks.hpp"

namespace streamproof {
namespace {

// A stream keeps its order, so its latest kernel is the last that a communication call could miss,
// and the calls that a kernel misses are the latest of their streams.
Concurrency program_concurrency(const Program& program, const Limits& limits) {
  Concurrency result;
  Clocks clocks(program, limits.memory_bytes);
  std::vector<CallId> latest_kernel(program.streams.size(), kNone);
  std::vector<std::vector<CallId>> unmet(program.streams.size());  // by any kernel so far
  for (CallId c = 0; c < program.calls.size(); ++c) {
    const Call& call = program.calls[c];
    clocks.step();
    const Clock clock = clocks.of_stream(call.stream);
    if (call.kind == CallKind::Communication) {
      if (makes_communicator(program, c)) continue;
      bool met = false;
      for (std::size_t s = 0; s < latest_kernel.size() && !met; ++s) {
        met = latest_kernel[s] != kNone && latest_kernel[s] >= clock[s];
      }
      ++result.communications;
      result.concurrent += met ? 1 : 0;
      if (!met) unmet[call.stream].push_back(c);
    } else if (is_kernel(program, call)) {
      latest_kernel[call.stream] = c;
      for (std::size_t s = 0; s < unmet.size(); ++s) {
        for (; !unmet[s].empty() && unmet[s].back() >= clock[s]; unmet[s].pop_back()) {
          ++result.concurrent;
        }
      }
    }
  }
  return result;
}

}  // namespace

bool makes_communicator(const Program& program, CallId id) {
  const Call& call = program.calls[id];
  return call.kind == CallKind::Communication &&
         program.streams[call.stream].owner == Stream::kNoDevice &&
         program.transfers_of(id).front().kind == TransferKind::Barrier;
}

Concurrency concurrency_of(const Schedule& schedule, const Limits& limits) {
  std::vector<Concurrency> of_program;
  of_program.reserve(schedule.programs.size());
  for (const auto& program : schedule.programs) {
    of_program.push_back(program_concurrency(*program, limits));
  }
  Concurrency total;
  for (const Rank& rank : schedule.ranks) {
    total.communications += of_program[rank.program].communications;
    total.concurrent += of_program[rank.program].concurrent;
  }
  return total;
}

}  // namespace streamproof
