
#include <algorithm>

#include <fmt/core.h>

#include "api/internal.hpp"
#include "support/text.hpp"

namespace streamproof::api {
namespace {

constexpr std::size_t kContextLines = 3;

struct DiffLine {
  char sign = ' ';
  std::string_view text;
};

// Quoted as git does it. `patch` needs a tab to see where a name with spaces ends.
std::string diff_name(const std::string& path) {
  std::string quoted;
  for (const char c : path) {
    if (c == '"' || c == '\\') {
      quoted += {'\\', c};
    } else if (static_cast<unsigned char>(c) < ' ' || c == '\x7F') {
      quoted += fmt::format("\\{:03o}", static_cast<unsigned>(c));
    } else {
      quoted += c;
    }
  }
  if (quoted != path) return '"' + quoted + '"';
  return path.find(' ') == std::string::npos ? path : path + '\t';
}

std::vector<DiffLine> align_lines(std::string_view before, std::string_view after,
                                  const std::vector<fix::TextEdit>& text_edits) {
  const std::vector<std::string_view> old_lines = split_lines(before);
  const std::vector<std::string_view> new_lines = split_lines(after);
  std::vector<DiffLine> lines;
  std::size_t old_at = 0;
  std::size_t new_at = 0;
  const auto keep_until = [&](std::size_t end) {
    for (; old_at < end; ++old_at, ++new_at) {
      // A last line without an ending gets one when a line is put behind it.
      const bool same = old_lines[old_at] == new_lines[new_at];
      lines.push_back({same ? ' ' : '-', old_lines[old_at]});
      if (!same) lines.push_back({'+', new_lines[new_at]});
    }
  };
  for (const fix::TextEdit& text_edit : text_edits) {
    keep_until(text_edit.kept);
    for (std::size_t n = 0; n < text_edit.removed; ++n) lines.push_back({'-', old_lines[old_at++]});
    for (std::size_t n = 0; n < text_edit.added.size(); ++n) {
      lines.push_back({'+', new_lines[new_at++]});
    }
  }
  keep_until(old_lines.size());
  return lines;
}

std::string hunk_text(const std::vector<DiffLine>& lines, std::size_t begin, std::size_t end) {
  const auto count = [&](std::size_t from, std::size_t to, char other_side) {
    return std::count_if(lines.data() + from, lines.data() + to,
                         [&](const DiffLine& line) { return line.sign != other_side; });
  };
  std::string text =
      fmt::format("@@ -{},{} +{},{} @@\n", count(0, begin, '+') + 1, count(begin, end, '+'),
                  count(0, begin, '-') + 1, count(begin, end, '-'));
  for (std::size_t i = begin; i < end; ++i) {
    text.append(1, lines[i].sign).append(lines[i].text);
    if (!text.ends_with('\n')) text += "\n\\ No newline at end of file\n";
  }
  return text;
}

}  // namespace

std::string unified_diff(std::string_view path, std::string_view file,
                         const std::vector<fix::TextEdit>& text_edits) {
  if (text_edits.empty()) return {};
  const std::string edited = fix::apply_text_edits(file, text_edits);
  const std::vector<DiffLine> lines = align_lines(file, edited, text_edits);
  std::string diff = fmt::format("--- {}\n+++ {}\n", diff_name("a/" + std::string(path)),
                                 diff_name("b/" + std::string(path)));
  for (std::size_t first = 0; first < lines.size(); ++first) {
    if (lines[first].sign == ' ') continue;
    std::size_t last = first;
    for (std::size_t i = first; i < lines.size() && i <= last + 2 * kContextLines + 1; ++i) {
      if (lines[i].sign != ' ') last = i;
    }
    diff += hunk_text(lines, first - std::min(first, kContextLines),
                      std::min(last + 1 + kContextLines, lines.size()));
    first = last;
  }
  return diff;
}

}  // namespace streamproof::api
