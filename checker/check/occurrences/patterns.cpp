#include "checker/check/occurrences/patterns.hpp"

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>

namespace streamproof {
namespace {

// A pattern has a `1` for each member that takes part, and a `0` for each other.
using Pattern = std::string_view;

constexpr std::int64_t kLongestPattern = 1 << 22;
constexpr std::size_t kLongestPeriod = 4096;

std::string pattern_of(const Subset& subset) {
  std::string pattern(subset.total, '0');
  for (const auto& [begin, end] : subset.ranges)
    std::fill(pattern.begin() + begin, pattern.begin() + end, '1');
  return pattern;
}

// How many members, from the first or from the last, take part only where known ones did.
std::size_t common_head(Pattern known, Pattern now) {
  return std::ranges::mismatch(known, now, std::greater_equal()).in1 - known.begin();
}

std::size_t common_tail(Pattern known, Pattern now) {
  return std::mismatch(known.rbegin(), known.rend(), now.rbegin(), now.rend(), std::greater_equal())
             .first -
         known.rbegin();
}

bool has_period(Pattern pattern, std::size_t period) {
  return pattern.substr(period) == pattern.substr(0, pattern.size() - period);
}

// The members that were there stay as they were, and any further ones repeat the last few.
bool keeps_head(Pattern known, Pattern now) {
  if (common_head(known, now) < std::min(known.size(), now.size())) return false;
  if (now.size() <= known.size()) return true;
  const Pattern added = now.substr(known.size());
  for (std::size_t period = 1; period <= std::min(known.size(), kLongestPeriod); ++period) {
    const Pattern last = known.substr(known.size() - period);
    std::size_t at = 0;
    while (at < added.size() && added[at] <= last[at % period]) ++at;
    if (at < added.size()) continue;
    if (added.size() % period == 0 || (period < known.size() && has_period(known, period)))
      return true;
  }
  return false;
}

// A run of like members has grown or shrunk. A short run is taken for the exception that it looks
// like, as a first turn that lacks its wait, so only a longest one may.
bool resizes_run(Pattern known, Pattern now, bool any_run) {
  std::vector<std::pair<std::size_t, std::size_t>> runs;
  std::size_t longest = 0;
  for (std::size_t begin = 0; begin < known.size(); begin = runs.back().second) {
    runs.emplace_back(begin, std::min(known.find_first_not_of(known[begin], begin), known.size()));
    longest = std::max(longest, runs.back().second - begin);
  }
  const std::size_t head = common_head(known, now);
  const std::size_t tail = common_tail(known, now);
  return std::ranges::any_of(runs, [&](const auto& run) {
    const auto [begin, end] = run;
    if (end - begin < longest && !any_run) return false;
    if (now.size() < known.size()) {
      // What is cut out begins between these, and reaches into the run.
      const std::size_t first = now.size() - tail;
      const std::size_t last = std::min(head, end - 1);
      return first <= last && last + known.size() - now.size() > begin;
    }
    if (head < begin || tail < known.size() - end) return false;
    const std::size_t new_end = end + now.size() - known.size();
    if (known[begin] == '0') return now.find('1', begin) >= new_end;
    // One member alone is little to go by, so it must have grown and not moved.
    return end - begin > 1 || now.find('0', begin) >= new_end;
  });
}

bool is_resized(Pattern known, Pattern now, bool spans_turns) {
  return keeps_head(known, now) || resizes_run(known, now, spans_turns);
}

// What the pattern repeats from end to end, as an outer loop repeats an inner one.
Pattern unit_of(Pattern pattern) {
  for (std::size_t period = 1; 2 * period <= pattern.size(); ++period) {
    if (pattern.size() % period == 0 && has_period(pattern, period))
      return pattern.substr(0, period);
  }
  return pattern;
}

// An inner loop has another length. A unit of one or two members says too little by itself.
bool resizes_unit(Pattern known, Pattern now, bool spans_turns) {
  const Pattern unit = unit_of(known);
  const std::size_t repeats = known.size() / unit.size();
  if (now.size() % repeats == 0 && has_period(now, now.size() / repeats) &&
      is_resized(unit, now.substr(0, now.size() / repeats), spans_turns)) {
    return true;
  }
  const Pattern new_unit = unit_of(now);
  if (std::min(unit.size(), new_unit.size()) <= 2) return false;
  const bool comparable =
      repeats > 1 ? new_unit.size() < now.size() : new_unit.size() >= unit.size();
  return comparable && is_resized(unit, new_unit, spans_turns);
}

}  // namespace

void add_member(Subset& subset, std::int64_t member) {
  if (subset.ranges.empty() || subset.ranges.back().second != member)
    subset.ranges.emplace_back(member, member);
  ++subset.ranges.back().second;
}

bool includes(const Subset& known, const Subset& now) {
  auto at = known.ranges.begin();
  for (const auto& [begin, end] : now.ranges) {
    while (at != known.ranges.end() && at->second < end) ++at;
    if (at == known.ranges.end() || begin < at->first) return false;
  }
  return true;
}

bool continues(const Subset& known, const Subset& now, bool spans_turns) {
  if (known.total == 0 || includes(known, now) || includes(known, {{{0, known.total}}}))
    return true;
  if (known.total == now.total || std::max(known.total, now.total) > kLongestPattern) return false;
  const std::string before = pattern_of(known);
  const std::string after = pattern_of(now);
  return is_resized(before, after, spans_turns) || resizes_unit(before, after, spans_turns);
}

bool continues_range(const Subset& known, const Subset& now) {
  if (known.ranges.empty() || includes(known, now)) return true;
  if (known.total == now.total) return false;
  const auto [begin, end] = known.ranges.front();
  const std::int64_t rest = known.total - end;
  const auto is_within = [&](std::int64_t first, std::int64_t last) {
    return includes({{{first, last}}}, now);
  };
  if (rest <= begin && is_within(now.total - (known.total - begin), now.total - rest)) return true;
  if ((rest == 0 || end - begin >= std::max(begin, rest)) && is_within(begin, now.total - rest))
    return true;
  // A share of a buffer is rounded to its elements.
  constexpr double kWidestElement = 8;
  const double growth = static_cast<double>(now.total) / static_cast<double>(known.total);
  const auto scaled = [&](std::int64_t at) { return static_cast<double>(at) * growth; };
  return static_cast<double>(now.ranges.front().first) > scaled(begin) - kWidestElement &&
         static_cast<double>(now.ranges.back().second) < scaled(end) + kWidestElement;
}

}  // namespace streamproof
