#include "traces/recording/lines.hpp"

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <vector>

#include <fmt/core.h>
#include <simdjson.h>

#include "support/utf8.hpp"

namespace streamproof::traces {
namespace {

constexpr std::size_t kMaxRecordBytes = 64U << 20;

struct ArrayCursor {
  simdjson::dom::array::iterator at;
  simdjson::dom::array::iterator end;
  std::size_t size;
};

}  // namespace

struct RecordingLines::State {
  std::string path;
  std::ifstream file;
  std::array<char, 1U << 16> chunk{};
  std::string line;
  std::uint32_t number = 0;
  simdjson::dom::parser parser;
  simdjson::dom::element value;
  std::vector<ArrayCursor> cursors;

  std::size_t open(simdjson::dom::array array) {
    cursors.push_back({array.begin(), array.end(), array.size()});
    return cursors.size() - 1;
  }

  // False if the array has ended, or its next item is no T.
  template <class T>
  bool take(std::size_t cursor, T& item) {
    ArrayCursor& items = cursors[cursor];
    if (items.at == items.end || (*items.at).get(item) != simdjson::SUCCESS) return false;
    ++items.at;
    return true;
  }
};

RecordingLines::RecordingLines(std::string path) : state_(std::make_unique<State>()) {
  state_->path = std::move(path);
  state_->file.open(state_->path, std::ios::binary);
  if (!state_->file) fail(fmt::format("cannot read it: {}", std::strerror(errno)));
}

RecordingLines::~RecordingLines() = default;

// In chunks, so that a file with no line ends is refused before it fills the memory.
bool RecordingLines::read_line() {
  State& s = *state_;
  s.line.clear();
  if (s.file.eof()) return false;
  ++s.number;
  for (;;) {
    s.file.getline(s.chunk.data(), static_cast<std::streamsize>(s.chunk.size()));
    if (s.file.bad()) fail(fmt::format("cannot read it: {}", std::strerror(errno)));
    const bool ended = s.file.good();
    s.line.append(s.chunk.data(), static_cast<std::size_t>(s.file.gcount()) - (ended ? 1 : 0));
    if (ended || s.file.eof()) return true;
    if (s.line.size() > kMaxRecordBytes) {
      fail(fmt::format("the line is longer than the limit of {} bytes", kMaxRecordBytes));
    }
    s.file.clear();
  }
}

bool RecordingLines::next() {
  State& s = *state_;
  s.cursors.clear();
  while (read_line()) {
    if (s.number == 1) s.line = std::string(without_byte_order_mark(s.line));
    if (s.line.find_first_not_of(" \t\r") == std::string::npos) continue;
    if (s.parser.parse(s.line).get(s.value) == simdjson::SUCCESS) return true;
    if (s.file.eof()) return false;
    fail("this line is not valid JSON in UTF-8", "the file is damaged: record it again");
  }
  return false;
}

RecordFields RecordingLines::record() {
  simdjson::dom::array array;
  if (state_->value.get(array) != simdjson::SUCCESS) fail("expected a record, which is an array");
  return {*this, state_->open(array)};
}

std::int64_t RecordingLines::header_integer(std::string_view key, std::int64_t least,
                                            std::int64_t most) const {
  std::int64_t value = 0;
  if (state_->value[key].get(value) != simdjson::SUCCESS || value < least || value > most) {
    fail(fmt::format("the header's `{}` must be a whole number from {} to {}", key, least, most));
  }
  return value;
}

std::optional<std::string_view> RecordingLines::header_text(std::string_view key) const {
  std::string_view text;
  if (state_->value[key].get(text) != simdjson::SUCCESS) return std::nullopt;
  return text;
}

Location RecordingLines::where() const {
  return {state_->path, state_->number, state_->number == 0 ? 0U : 1U};
}

void RecordingLines::fail(const std::string& message, std::string help) const {
  throw InputError(where(), message, std::move(help));
}

bool RecordFields::empty() const {
  const ArrayCursor& items = lines_->state_->cursors[cursor_];
  return items.at == items.end;
}

std::size_t RecordFields::size() const {
  return lines_->state_->cursors[cursor_].size;
}

std::string_view RecordFields::text(std::string_view what) {
  std::string_view text;
  if (!lines_->state_->take(cursor_, text)) lines_->fail(fmt::format("{} must be text", what));
  return text;
}

std::int64_t RecordFields::integer(std::string_view what, std::int64_t least, std::int64_t most) {
  std::int64_t value = 0;
  if (!lines_->state_->take(cursor_, value) || value < least || value > most) {
    lines_->fail(fmt::format("{} must be a whole number from {} to {}", what, least, most));
  }
  return value;
}

bool RecordFields::flag(std::string_view what) {
  bool value = false;
  if (!lines_->state_->take(cursor_, value)) {
    lines_->fail(fmt::format("{} must be true or false", what));
  }
  return value;
}

RecordFields RecordFields::list(std::string_view what) {
  simdjson::dom::array array;
  if (!lines_->state_->take(cursor_, array)) lines_->fail(fmt::format("{} must be a list", what));
  return {*lines_, lines_->state_->open(array)};
}

bool RecordFields::skip_null() {
  ArrayCursor& items = lines_->state_->cursors[cursor_];
  if (items.at == items.end || !(*items.at).is_null()) return false;
  ++items.at;
  return true;
}

}  // namespace streamproof::traces
