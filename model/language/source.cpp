#include "model/language/source.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "support/utf8.hpp"

namespace streamproof::spec {
namespace {

constexpr std::size_t kStride = 256;

std::string with_plain_newlines(std::string_view text) {
  while (without_byte_order_mark(text).size() < text.size()) text = without_byte_order_mark(text);
  std::string plain;
  plain.reserve(text.size());
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\r') {
      plain += text[at];
    } else if (!text.substr(at).starts_with("\r\n")) {
      plain += '\n';
    }
  }
  return plain;
}

bool is_control(char32_t c) {
  return (c < ' ' && c != '\n' && c != '\t') || c == 0x7F;
}

}  // namespace

const char* yaml_encoding(std::string_view bytes) {
  if (bytes.size() < 2) return "UTF-8";
  if (bytes.starts_with("\xFE\xFF") || bytes[0] == '\0') return "UTF-16BE";
  return bytes.starts_with("\xFF\xFE") || bytes[1] == '\0' ? "UTF-16LE" : "UTF-8";
}

Source::Source(std::string_view bytes, std::string path) : path_(std::move(path)) {
  const Transcoded decoded = transcode(bytes, yaml_encoding(bytes));
  text_ = with_plain_newlines(decoded.text);
  if (!decoded.whole) text_ += '\xFF';  // which is not UTF-8, and so is reported with its line
  index();
  reject_what_is_not_text();
}

void Source::index() {
  line_starts_.push_back(0);
  std::uint32_t characters = 0;
  for (std::size_t at = 0; at <= text_.size(); ++at) {
    if (at % kStride == 0) characters_.push_back(characters);
    if (starts_character(text_[at])) ++characters;
    if (text_[at] == '\n') line_starts_.push_back(at + 1);
  }
}

void Source::reject_what_is_not_text() {
  for (std::size_t at = 0; at < text_.size();) {
    const CodePoint c = first_code_point(std::string_view(text_).substr(at));
    if (c.bytes != 0 && !is_control(c.value)) {
      at += c.bytes;
      continue;
    }
    text_.resize(at);  // the rest of the line is not fit to be shown
    if (c.bytes == 0) fail(at, "this is not valid UTF-8 or UTF-16 text", "save the file as UTF-8");
    fail(at, fmt::format("a spec cannot hold the control character U+{:04X}", unsigned{c.value}),
         "remove it, or check that this is the right file");
  }
}

std::uint32_t Source::characters_before(Offset offset) const {
  const std::size_t rest = offset % kStride;
  return characters_[offset / kStride] +
         count_characters(std::string_view(text_).substr(offset - rest, rest));
}

std::uint32_t Source::line_of(Offset offset) const {
  return std::upper_bound(line_starts_.begin(), line_starts_.end(), offset) - line_starts_.begin();
}

std::uint32_t Source::column_of(Offset offset) const {
  return characters_before(offset) - characters_before(line_starts_[line_of(offset) - 1]) + 1;
}

Location Source::locate(Offset offset) const {
  offset = std::min<std::size_t>(offset, text_.size());
  const std::uint32_t line = line_of(offset);
  const Offset start = line_starts_[line - 1];
  return {path_, line, column_of(offset), text_.substr(start, text_.find('\n', start) - start)};
}

void Source::fail(Offset offset, const std::string& message, std::string help) const {
  throw InputError(locate(offset), message, std::move(help));
}

Offset Excerpt::offset_of(std::size_t index) const {
  const auto after =
      std::upper_bound(fragments_.begin(), fragments_.end(), index,
                       [](std::size_t i, const Fragment& run) { return i < run.index; });
  const Fragment& run = *(after - 1);
  return run.offset + (index - run.index);
}

void Excerpt::push(char byte, Offset from) {
  const auto index = static_cast<std::uint32_t>(text_.size());
  if (fragments_.back().offset + (index - fragments_.back().index) != from)
    fragments_.push_back({index, from});
  text_ += byte;
}

void Excerpt::trim_end() {
  text_.resize(text_.find_last_not_of(" \t\n") + 1);
  while (fragments_.size() > 1 && fragments_.back().index >= text_.size()) fragments_.pop_back();
}

}  // namespace streamproof::spec
