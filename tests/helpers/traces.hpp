// Small profiler traces and Flight Recorder dumps, written as PyTorch writes them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tests/helpers/program.hpp"

namespace streamproof::testing {

// A folder of real traces or dumps beside the checkout. If it is not there, this says so in the
// words by which CTest reports a skip. Tag the test `[.samples]`, which gives it a CTest entry of
// its own.
std::optional<std::string> sample_folder(const std::string& relative);

// Times are in microseconds. A launch takes 5.
class TraceText {
 public:
  explicit TraceText(int rank = 0, int world_size = 1) : rank_(rank), world_size_(world_size) {}

  // Each returns the correlation of its call.
  int call(const std::string& name, long start, long duration = 0, int thread = 1);
  int kernel(int stream, long launch, long start, long duration, const std::string& name = "gemm",
             const std::string& arguments = "");
  int all_reduce(int stream, long launch, long start, long duration, int elements = 8,
                 const std::string& arguments = "");
  void event(const std::string& category, const std::string& name, long start, long duration,
             const std::string& arguments, int thread = 1);
  void sync_row(const std::string& name, int correlation, int stream, int source = -1,
                int record = -1);

  std::string json() const;

 private:
  int rank_;
  int world_size_;
  int correlation_ = 0;
  std::string events_;
};

struct DumpedCall {
  std::string group;
  std::string title;  // `all_reduce`, `send 0->1`
  int sequence = 0;
  std::string state = "scheduled";  // or `started`, `completed` or `retired`
  int elements = 8;
};

// Group "0" is everyone.
struct DumpedJob {
  std::vector<std::vector<DumpedCall>> ranks;
  std::vector<std::pair<std::string, std::vector<int>>> groups = {};
  int first_record = 0;  // more than 0 if the ring buffers have wrapped

  std::string json(int rank) const;
  void write(const Scratch& folder) const;  // as `rank_N.json`
};

}  // namespace streamproof::testing
