#include "checker/fix/text_edit.hpp"

#include <algorithm>

#include "model/language/source.hpp"
#include "support/utf8.hpp"

namespace streamproof::fix {
namespace {

struct FileLine {
  std::string_view content;
  std::string_view ending;
};

std::vector<FileLine> file_lines(std::string_view text) {
  std::vector<FileLine> lines;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view ending = text.substr(end, text.substr(end, 2) == "\r\n" ? 2 : 1);
    lines.push_back({text.substr(0, end), ending});
    text.remove_prefix(end + ending.size());
  }
  return lines;
}

}  // namespace

bool is_patchable(std::string_view file) {
  const std::vector<FileLine> lines = file_lines(file);
  return spec::yaml_encoding(file) == std::string_view("UTF-8") &&
         std::none_of(lines.begin(), lines.end(), [](auto& line) { return line.ending == "\r"; });
}

std::string apply_text_edits(std::string_view file, const std::vector<TextEdit>& text_edits) {
  const char* encoding = spec::yaml_encoding(file);
  const std::string text = transcode(file, encoding).text;
  const std::vector<FileLine> lines = file_lines(text);
  std::string result;
  std::string_view ending = "\n";
  std::size_t next = 0;
  const auto copy_until = [&](std::size_t end) {
    for (; next < std::min(end, lines.size()); ++next) {
      if (!lines[next].ending.empty()) ending = lines[next].ending;
      result.append(lines[next].content).append(ending);
    }
  };
  for (const TextEdit& text_edit : text_edits) {
    copy_until(text_edit.kept);
    next += text_edit.removed;
    for (const std::string& line : text_edit.added) result.append(line).append(ending);
  }
  copy_until(lines.size());
  if (!lines.empty() && lines.back().ending.empty()) result.resize(result.size() - ending.size());
  return transcode(result, "UTF-8", encoding).text;
}

}  // namespace streamproof::fix
