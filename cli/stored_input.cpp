#include "cli/stored_input.hpp"

#include <filesystem>
#include <fstream>

#include <fmt/core.h>

#include "model/language/file_names.hpp"
#include "model/language/spec.hpp"
#include "support/error.hpp"
#include "traces/baseline/file.hpp"
#include "traces/counterexample/file.hpp"
#include "traces/profiler/profile.hpp"
#include "traces/recording/recording.hpp"

namespace streamproof::cli {
namespace {

template <typename Read>
bool reads_without_error(const Read& read) {
  try {
    read();
    return true;
  } catch (const InputError&) {
    return false;
  }
}

// A profiler puts other keys first.
bool is_simulated_trace(const std::string& path) {
  constexpr std::string_view kOpening = R"({"displayTimeUnit":"ns","traceEvents":[)";
  std::string head(kOpening.size(), '\0');
  std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head));
  return head == kOpening;
}

std::string_view stored_kind(const std::string& path) {
  if (spec::is_named_like_spec(path)) return "a spec";
  if (traces::is_counterexample(path)) return "a counterexample";
  if (traces::is_recording(path)) return "a recording";
  if (is_simulated_trace(path)) return {};
  if (traces::looks_like_profile(path)) return "a trace";
  if (reads_without_error([&] { traces::read_baseline(path); })) return "a baseline";
  Limits small;  // YAML is slow to read, and an earlier report may be long
  small.file_bytes.value = 1U << 18;
  if (reads_without_error([&] { spec::Spec::load(path, small); })) return "a spec";
  return {};
}

}  // namespace

void require_room_for_report(const std::string& path) {
  if (path == "-") {
    throw InputError({}, "`-` is no file for a report", "standard output is /dev/stdout");
  }
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return;
  const std::string_view kind = stored_kind(path);
  if (kind.empty()) return;
  throw InputError({path}, fmt::format("this is {}, and a report would replace it", kind),
                   "name another file for the report");
}

}  // namespace streamproof::cli
