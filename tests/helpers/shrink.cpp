#include "tests/helpers/shrink.hpp"

#include <sstream>
#include <string_view>
#include <vector>

#include "support/error.hpp"

namespace streamproof::testing {
namespace {

using Lines = std::vector<std::string>;

std::size_t indent(const std::string& line) {
  return line.find_first_not_of(' ');
}

std::string text_of(const Lines& lines) {
  std::string text;
  for (const std::string& line : lines) text += line + "\n";
  return text;
}

// The specs that are one step simpler at this line, boldest first.
std::vector<Lines> simpler_at(const Lines& lines, std::size_t at) {
  std::size_t end = at + 1;
  while (end < lines.size() && indent(lines[end]) > indent(lines[at])) ++end;
  const auto replaced = [&](std::size_t until, const Lines& with) {
    Lines result(lines.begin(), lines.begin() + at);
    result.insert(result.end(), with.begin(), with.end());
    result.insert(result.end(), lines.begin() + until, lines.end());
    return result;
  };

  std::vector<Lines> candidates{replaced(end, {})};
  // Two neighbours may only go together: an `if` and its `else`, a send and its receive.
  if (end < lines.size() && indent(lines[end]) == indent(lines[at])) {
    std::size_t next = end + 1;
    while (next < lines.size() && indent(lines[next]) > indent(lines[at])) ++next;
    candidates.push_back(replaced(next, {}));
  }
  if (end > at + 1) {
    const std::size_t step = indent(lines[at + 1]) - indent(lines[at]);
    Lines body;
    for (std::size_t i = at + 1; i < end; ++i) body.push_back(lines[i].substr(step));
    candidates.push_back(replaced(end, body));
  }
  for (const std::string_view before : {"ranks: ", "range("}) {
    const std::size_t found = lines[at].find(before);
    if (found == std::string::npos) continue;
    std::string line = lines[at];
    char& digit = line[found + before.size()];
    if (digit < '2' || digit > '9') continue;
    --digit;
    candidates.push_back(replaced(at + 1, {line}));
  }
  return candidates;
}

bool simplify(Lines& lines, std::size_t at, const SpecPredicate& fails) {
  for (const Lines& candidate : simpler_at(lines, at)) {
    try {
      if (!fails(text_of(candidate))) continue;
    } catch (const InputError&) {
      continue;
    }
    lines = candidate;
    return true;
  }
  return false;
}

}  // namespace

std::string shrink(const std::string& spec, const SpecPredicate& fails) {
  Lines lines;
  std::istringstream input(spec);
  for (std::string line; std::getline(input, line);) {
    if (indent(line) != std::string::npos) lines.push_back(line);
  }
  // From the end, so that the uses of a name go before its definition.
  for (bool progress = true; progress;) {
    progress = false;
    for (std::size_t at = lines.size(); at-- > 0;) {
      while (at < lines.size() && simplify(lines, at, fails)) progress = true;
    }
  }
  return text_of(lines);
}

}  // namespace streamproof::testing
