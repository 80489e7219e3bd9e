#include "cli/baseline.hpp"

#include <fmt/core.h>

#include "cli/console.hpp"
#include "report/explanation.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "traces/baseline/file.hpp"

namespace streamproof::cli {
namespace {

// One spelling for each file, from whatever folder the command runs in.
std::filesystem::path one_spelling(const std::string& path) {
  std::error_code error;
  std::filesystem::path whole =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  return error ? std::filesystem::path(path) : whole;
}

bool has_content(const std::string& path) {
  std::error_code error;
  return std::filesystem::is_regular_file(path, error) && !std::filesystem::is_empty(path, error);
}

}  // namespace

void BaselineOptions::declare(Arguments& arguments) {
  arguments.add("--baseline", read, "do not fail on the findings that this file lists");
  arguments.add("--write-baseline", write,
                "list the present findings in this file, and keep the reasons that it gives");
}

BaselineRun::BaselineRun(const BaselineOptions& options, const std::vector<Input>& inputs,
                         bool strict)
    : written_(options.write), strict_(strict) {
  const std::string& path = options.read.empty() ? options.write : options.read;
  if (path.empty()) return;
  if (!written_.empty() && one_spelling(path) != one_spelling(written_)) {
    throw InputError({}, "--baseline and --write-baseline name different files",
                     "copy the old baseline, and give --write-baseline the copy");
  }
  folder_ = one_spelling(path).parent_path();
  std::set<std::string> names;
  for (const Input& input : inputs) names.insert(name_of(input));
  const bool fresh = !written_.empty() && !has_content(path);
  const Limits limits = inputs.empty() ? Limits() : inputs.front().limits;
  ledger_.emplace(fresh ? Baseline() : traces::read_baseline(path, limits), names);
}

std::string BaselineRun::name_of(const Input& input) const {
  return one_spelling(input.heading.input).lexically_proximate(folder_).string();
}

std::vector<KnownFinding> BaselineRun::excuse(const Input& input, CheckResult& result) {
  if (!ledger_) return {};
  const std::string name = name_of(input);
  if (!written_.empty()) {
    ledger_->accept(name, result, strict_,
                    [](const Finding& finding) { return report::explain(finding).headline; });
  }
  return ledger_->excuse(name, result);
}

std::vector<StaleEntry> BaselineRun::finish() const {
  if (!ledger_) return {};
  if (written_.empty()) return ledger_->stale();
  const Baseline baseline = ledger_->rewritten([&](const std::string& input) {
    std::error_code ignored;
    return std::filesystem::exists(folder_ / input, ignored);
  });
  write_file(written_, traces::baseline_json(baseline));
  std::uint64_t findings = 0;
  for (const BaselineEntry& entry : baseline) findings += entry.count;
  print_note(fmt::format("wrote a baseline of {} to {}\n", counted(findings, "finding"),
                         report::printable(written_)));
  return {};
}

}  // namespace streamproof::cli
