// The text of a spec, and the way from a byte offset in it to a line and a column.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.hpp"

namespace streamproof::spec {

using Offset = std::uint32_t;

// As iconv names it. YAML 1.2 (5.2) fixes it by the first two bytes, with or without a byte order
// mark.
const char* yaml_encoding(std::string_view bytes);

class Source {
 public:
  // Takes UTF-8 or UTF-16 with any line ends, and keeps UTF-8 with plain newlines.
  Source(std::string_view bytes, std::string path);

  const std::string& path() const { return path_; }
  const std::string& text() const { return text_; }

  std::uint32_t line_of(Offset offset) const;
  std::uint32_t column_of(Offset offset) const;
  Location locate(Offset offset) const;
  [[noreturn]] void fail(Offset offset, const std::string& message, std::string help = {}) const;

 private:
  void index();
  void reject_what_is_not_text();
  std::uint32_t characters_before(Offset offset) const;

  std::string path_;
  std::string text_;
  std::vector<Offset> line_starts_;
  std::vector<std::uint32_t> characters_;  // before each stride of bytes: JSON may be one long line
};

// Text that was cut from a Source, perhaps unquoted and unfolded, and knows where each byte stood.
class Excerpt {
 public:
  explicit Excerpt(Offset start = 0) : fragments_{{0, start}} {}

  const std::string& text() const { return text_; }
  Offset offset_of(std::size_t index) const;  // `index` may be the size

  void push(char byte, Offset from);
  void trim_end();

 private:
  struct Fragment {
    std::uint32_t index;
    Offset offset;
  };

  std::string text_;
  std::vector<Fragment> fragments_;
};

}  // namespace streamproof::spec
