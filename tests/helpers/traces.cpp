#include "tests/helpers/traces.hpp"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace streamproof::testing {

std::optional<std::string> sample_folder(const std::string& relative) {
  // Other projects' files are not in the repository.
  const char* folder = std::getenv("STREAMPROOF_SAMPLES");
  std::string path =
      (folder != nullptr ? folder : source_path("../shared/samples")) + "/" + relative;
  if (std::filesystem::exists(path)) return path;
  std::cerr << "skipped: there is no sample " << relative << '\n';
  return std::nullopt;
}

void TraceText::event(const std::string& category, const std::string& name, long start,
                      long duration, const std::string& arguments, int thread) {
  events_ += fmt::format(
      R"({}{{"ph": "X", "cat": "{}", "name": "{}", "pid": 0, "tid": {}, "ts": {}, "dur": {}, )"
      R"("args": {{{}}}}})",
      events_.empty() ? "" : ",\n", category, name, thread, 1'700'000'000'000'000 + start, duration,
      arguments);
}

int TraceText::call(const std::string& name, long start, long duration, int thread) {
  event("cuda_runtime", name, start, duration, fmt::format(R"("correlation": {})", ++correlation_),
        thread);
  return correlation_;
}

int TraceText::kernel(int stream, long launch, long start, long duration, const std::string& name,
                      const std::string& arguments) {
  const int correlation = call("cudaLaunchKernel", launch, 5);
  event("kernel", name, start, duration,
        fmt::format(R"({}"device": 0, "stream": {}, "correlation": {})", arguments, stream,
                    correlation),
        stream);
  return correlation;
}

int TraceText::all_reduce(int stream, long launch, long start, long duration, int elements,
                          const std::string& arguments) {
  return kernel(stream, launch, start, duration, "ncclDevKernel_AllReduce_Sum_f32_RING_LL(args)",
                fmt::format(R"({}"Collective name": "allreduce", "In msg nelems": {}, )"
                            R"("dtype": "Float", "Process Group Name": "0", )",
                            arguments, elements));
}

void TraceText::sync_row(const std::string& name, int correlation, int stream, int source,
                         int record) {
  event("cuda_sync", name, 0, 0,
        fmt::format(R"("device": 0, "stream": {}, "wait_on_stream": {}, )"
                    R"("wait_on_cuda_event_record_corr_id": {}, "correlation": {})",
                    stream, source, record, correlation));
}

std::string TraceText::json() const {
  return fmt::format(R"({{"distributedInfo": {{"rank": {}, "world_size": {}}}, "traceEvents": [)"
                     "\n{}\n]}}",
                     rank_, world_size_, events_);
}

std::string DumpedJob::json(int rank) const {
  std::vector<int> everyone(ranks.size());
  std::iota(everyone.begin(), everyone.end(), 0);
  std::string config =
      fmt::format(R"("0": {{"desc": "default_pg", "ranks": "[{}]"}})", fmt::join(everyone, ", "));
  for (const auto& [name, members] : groups) {
    if (std::find(members.begin(), members.end(), rank) == members.end()) continue;
    config += fmt::format(R"(, "{}": {{"ranks": "[{}]"}})", name, fmt::join(members, ", "));
  }
  std::vector<std::string> entries;
  for (const DumpedCall& call : ranks[rank]) {
    const bool message = call.title.find(' ') != std::string::npos || call.title == "coalesced";
    entries.push_back(fmt::format(
        R"({{"record_id": {}, "process_group": ["{}", "undefined"], "profiling_name": "nccl:{}", )"
        R"("collective_seq_id": {}, "p2p_seq_id": {}, "state": "{}", "retired": {}, )"
        R"("input_sizes": [[{}]], "input_dtypes": ["Float"]}})",
        first_record + entries.size(), call.group, call.title, message ? 0 : call.sequence,
        message ? call.sequence : 0, call.state == "retired" ? "scheduled" : call.state,
        call.state == "retired" || call.state == "completed", call.elements));
  }
  return fmt::format(R"({{"version": "2.10", "pg_config": {{{}}}, "entries": [{}]}})", config,
                     fmt::join(entries, ", "));
}

void DumpedJob::write(const Scratch& folder) const {
  for (int rank = 0; rank < std::ssize(ranks); ++rank) {
    folder.write(fmt::format("rank_{}.json", rank), json(rank));
  }
}

}  // namespace streamproof::testing
