// A file of JSON lines, read one at a time. Every mistake is an InputError with its line.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "support/error.hpp"

namespace streamproof::traces {

class RecordingLines;

// The items of one array, taken in order. It lasts until the next line is read.
class RecordFields {
 public:
  bool empty() const;
  std::size_t size() const;  // of the whole array

  std::string_view text(std::string_view what);
  std::int64_t integer(std::string_view what, std::int64_t least, std::int64_t most);
  bool flag(std::string_view what);
  RecordFields list(std::string_view what);
  bool skip_null();  // takes the next item if it is null

 private:
  friend class RecordingLines;
  RecordFields(RecordingLines& lines, std::size_t cursor) : lines_(&lines), cursor_(cursor) {}

  RecordingLines* lines_;
  std::size_t cursor_;  // into the cursors of the line, which keeps the parser out of this header
};

class RecordingLines {
 public:
  explicit RecordingLines(std::string path);
  RecordingLines(const RecordingLines&) = delete;
  RecordingLines& operator=(const RecordingLines&) = delete;
  ~RecordingLines();

  // False at the end of the file, and for a last line that was cut off in mid-write.
  bool next();

  RecordFields record();
  std::int64_t header_integer(std::string_view key, std::int64_t least, std::int64_t most) const;
  std::optional<std::string_view> header_text(std::string_view key) const;

  Location where() const;
  [[noreturn]] void fail(const std::string& message, std::string help = {}) const;

 private:
  friend class RecordFields;
  struct State;

  bool read_line();

  std::unique_ptr<State> state_;
};

}  // namespace streamproof::traces
