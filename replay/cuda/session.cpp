#include "replay/cuda/session.hpp"

#include <fmt/core.h>
#include <poll.h>

#include "replay/judge.hpp"

namespace streamproof::replay::cuda {
namespace {

constexpr Seconds kTimeToAbort{5};

}  // namespace

Session::Session(ProcessGroup& processes, const std::vector<WorkerConfig>& configs,
                 std::span<const Plan* const> plans, const Deadlines& deadlines)
    : processes_(processes), plans_(plans), deadlines_(deadlines) {
  try {
    for (const WorkerConfig& config : configs) {
      workers_.emplace_back([&](Channel& parent) { work(parent, config, plans, deadlines); },
                            fmt::format("rank {}", plans.front()->scripts[config.script].rank));
    }
  } catch (const BackendError& error) {
    failure_ = error.what();
  }
}

Session::~Session() {
  for (Child& worker : workers_) worker.dismiss();
  const Deadline deadline = after(kTimeToAbort);
  for (Child& worker : workers_) worker.await_end(deadline);
}

void Session::connect() {
  answer(bundle(collect(deadlines_.start)));
  collect(deadlines_.start);
  answer("");
}

std::size_t Session::run(const Backend::Sink& sink) {
  for (std::size_t p = 0; p < plans_.size(); ++p) {
    collect(deadlines_.start);
    answer("");
    RunLogs trace;
    for (const std::string& log : collect(deadlines_.delay + deadlines_.run + deadlines_.start)) {
      trace.push_back(from_bytes<Cell>(log));
      if (trace.back().size() != plans_[p]->scripts.at(trace.size() - 1).slots.size()) {
        throw BackendError("the ranks did not run the same plan");
      }
    }
    const bool hung = !finished(trace);
    sink(*plans_[p], std::move(trace));
    if (hung) return p + 1;
    answer("");
  }
  collect(deadlines_.start);
  answer("");
  return plans_.size();
}

std::vector<std::string> Session::collect(Seconds patience) {
  std::string failure = failure_;
  std::vector<std::string> own;
  try {
    if (failure.empty()) own = receive_own(patience);
  } catch (const BackendError& error) {
    failure = error.what();
  }
  // A rank that only ran out of time was most likely waiting for one that has more to say.
  const bool late = failure.empty() && own.size() < workers_.size();
  std::vector<std::string> all;
  for (const std::string& bytes : processes_.gather(bundle({failure, late ? "" : bundle(own)}))) {
    const std::vector<std::string> parts = unbundle(bytes);
    if (!parts.at(0).empty()) throw BackendError(parts[0]);
    for (std::string& message : unbundle(parts.at(1))) all.push_back(std::move(message));
  }
  if (all.size() == plans_.front()->scripts.size()) return all;
  throw BackendError(fmt::format("CUDA or NCCL did not answer within {} s; raise --start-timeout",
                                 patience.count()));
}

// In whatever order they come, since the others may be waiting for one that has failed. Gives none
// if one is late.
std::vector<std::string> Session::receive_own(Seconds patience) {
  const Deadline deadline = after(patience);
  std::vector<std::string> messages(workers_.size());
  std::vector<pollfd> silent;
  for (Child& worker : workers_) silent.push_back({worker.channel().socket().get(), POLLIN, 0});
  for (std::size_t left = silent.size(); left > 0;) {
    if (std::chrono::steady_clock::now() > deadline) return {};
    if (poll(silent.data(), silent.size(), 100) <= 0) continue;
    for (std::size_t w = 0; w < silent.size(); ++w) {
      if (silent[w].revents == 0) continue;
      std::optional<std::string> message = workers_[w].channel().receive(deadline);
      if (!message) return {};
      messages[w] = std::move(*message);
      silent[w].fd = -1;
      --left;
    }
  }
  return messages;
}

void Session::answer(const std::string& message) {
  try {
    for (Child& worker : workers_) worker.channel().send(message, after(deadlines_.start));
  } catch (const BackendError& error) {
    failure_ = error.what();
  }
}

}  // namespace streamproof::replay::cuda
