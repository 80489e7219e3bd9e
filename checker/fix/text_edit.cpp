#include "checker/fix/text_edit.hpp"

#include <algorithm>

#include "support/utf8.hpp"

namespace streamproof::fix {
namespace {

class FileEncoding {
 public:
  explicit FileEncoding(std::string_view file) : encoding_(spec::encoding_of(file)) {}

  std::size_t width() const { return encoding_ == spec::Encoding::Utf8 ? 1 : 2; }

  std::string encode(std::string_view utf8) const {
    if (width() == 1) return std::string(utf8);
    std::string bytes;
    while (!utf8.empty()) {
      const spec::CodePoint point = spec::first_code_point(utf8);
      utf8.remove_prefix(std::max<std::size_t>(point.bytes, 1));
      if (point.value > 0xFFFF) append_unit(bytes, 0xD800 + ((point.value - 0x10000) >> 10));
      append_unit(bytes, point.value > 0xFFFF ? 0xDC00 + (point.value & 0x3FF) : point.value);
    }
    return bytes;
  }

 private:
  void append_unit(std::string& bytes, char32_t unit) const {
    const bool big_endian = encoding_ == spec::Encoding::Utf16BigEndian;
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }

  spec::Encoding encoding_;
};

struct FileLine {
  std::string_view content;
  std::string_view ending;
};

std::vector<FileLine> file_lines(std::string_view file, const FileEncoding& encoding) {
  const std::string endings[] = {encoding.encode("\r\n"), encoding.encode("\n"),
                                 encoding.encode("\r")};
  std::vector<FileLine> lines;
  std::size_t begin = 0;
  for (std::size_t at = 0; at < file.size();) {
    const std::string* ending = std::find_if(std::begin(endings), std::end(endings), [&](auto& e) {
      return file.substr(at).starts_with(e);
    });
    if (ending == std::end(endings)) {
      at += encoding.width();
      continue;
    }
    lines.push_back({file.substr(begin, at - begin), file.substr(at, ending->size())});
    begin = at += ending->size();
  }
  if (begin < file.size()) lines.push_back({file.substr(begin), {}});
  return lines;
}

}  // namespace

bool is_patchable(std::string_view file) {
  const FileEncoding encoding(file);
  const std::vector<FileLine> lines = file_lines(file, encoding);
  return encoding.width() == 1 &&
         std::none_of(lines.begin(), lines.end(), [](auto& line) { return line.ending == "\r"; });
}

std::string apply_text_edits(std::string_view file, const std::vector<TextEdit>& text_edits) {
  const FileEncoding encoding(file);
  const std::vector<FileLine> lines = file_lines(file, encoding);
  std::string result;
  std::string ending = encoding.encode("\n");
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
    for (const std::string& line : text_edit.added) result += encoding.encode(line) + ending;
  }
  copy_until(lines.size());
  if (!lines.empty() && lines.back().ending.empty()) result.resize(result.size() - ending.size());
  return result;
}

}  // namespace streamproof::fix
