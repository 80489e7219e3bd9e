#include "support/suggest.hpp"

#include <algorithm>
#include <numeric>

namespace streamproof {
namespace {

char folded(char c) {
  if (c == '-') return '_';
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

// Edits between the two, where a swap of neighbours is one and a change of case is none.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> old(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t change = folded(a[i - 1]) == folded(b[j - 1]) ? 0 : 1;
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + change});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string did_you_mean(std::string_view wrong, const std::vector<std::string>& known) {
  constexpr std::size_t kLongestName = 64;
  if (wrong.size() > kLongestName) return {};
  const std::size_t allowed = wrong.size() < 2 ? 0 : (wrong.size() + 2) / 3;
  const std::string* nearest = nullptr;
  std::size_t least = allowed + 1;
  for (const std::string& name : known) {
    if (name == wrong || name.size() > 2 * kLongestName) continue;
    std::size_t distance = edit_distance(wrong, name);
    const bool abbreviated = std::min(wrong.size(), name.size()) >= 4 &&
                             (name.starts_with(wrong) || wrong.starts_with(name));
    if (abbreviated) distance = std::min(distance, allowed);
    if (distance < least) {
      least = distance;
      nearest = &name;
    }
  }
  return nearest == nullptr ? std::string() : "did you mean `" + *nearest + "`?";
}

}  // namespace streamproof
