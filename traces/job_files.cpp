#include "traces/job_files.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <set>

#include "support/error.hpp"
#include "support/text.hpp"

namespace streamproof::traces {
namespace {

constexpr std::string_view kDecimalDigits = "0123456789";

struct NumberInName {
  std::uint64_t value = UINT64_MAX;
  bool after_rank = false;
};

// From the last to the first.
std::vector<NumberInName> numbers_in_name(std::string_view name) {
  std::vector<NumberInName> numbers;
  for (std::size_t at = name.find_first_of(kDecimalDigits); at != std::string_view::npos;) {
    NumberInName& number = numbers.emplace_back();
    const char* end = std::from_chars(&name[at], name.data() + name.size(), number.value).ptr;
    const std::string before =
        lower_case(name.substr(0, name.substr(0, at).find_last_not_of("-_=. ") + 1));
    number.after_rank = before.ends_with("rank") && !before.ends_with("local_rank");
    at = name.find_first_of(kDecimalDigits, end - name.data());
  }
  std::reverse(numbers.begin(), numbers.end());
  return numbers;
}

bool all_distinct(const std::vector<std::uint64_t>& values) {
  return std::set(values.begin(), values.end()).size() == values.size();
}

std::vector<std::uint64_t> ranks_among(const std::vector<std::string>& names) {
  std::vector<std::uint64_t> labelled;
  std::vector<std::vector<std::uint64_t>> columns;
  for (const std::string& name : names) {
    const std::vector<NumberInName> numbers = numbers_in_name(name);
    const auto label = std::find_if(numbers.begin(), numbers.end(),
                                    [](const NumberInName& number) { return number.after_rank; });
    if (label != numbers.end()) labelled.push_back(label->value);
    columns.resize(std::max(columns.size(), numbers.size()));
    for (std::size_t c = 0; c < numbers.size(); ++c) columns[c].push_back(numbers[c].value);
  }
  if (labelled.size() == names.size()) return labelled;

  // Times and process ids tell files apart too, but are larger than ranks.
  const auto largest = [](const auto& list) { return *std::max_element(list.begin(), list.end()); };
  std::vector<std::uint64_t> best;
  for (const std::vector<std::uint64_t>& column : columns) {
    if (column.size() != names.size() || !all_distinct(column)) continue;
    if (best.empty() || largest(column) < largest(best)) best = column;
  }
  return best;
}

}  // namespace

std::vector<std::uint64_t> ranks_in_names(const std::vector<std::string>& paths) {
  std::vector<std::string> names;
  names.reserve(paths.size());
  for (const std::string& path : paths) names.push_back(std::filesystem::path(path).filename());
  std::vector<std::uint64_t> ranks = ranks_among(names);
  // Each rank may have a folder of its own.
  const bool one_name = std::set(names.begin(), names.end()).size() == 1;
  return ranks.empty() && one_name && paths.size() > 1 ? ranks_among(paths) : ranks;
}

std::vector<std::string> files_in(const std::string& folder) {
  std::error_code error;
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    std::error_code dangling;
    if (entry.is_regular_file(dangling) && !entry.path().filename().string().starts_with('.')) {
      files.push_back(entry.path());
    }
  }
  if (error) throw InputError({folder}, "cannot read it: " + error.message());
  std::sort(files.begin(), files.end());
  return files;
}

}  // namespace streamproof::traces
