#pragma once

#include <unordered_map>

#include <fmt/core.h>

#include "traces/recording/lines.hpp"

namespace streamproof::traces {

// What the file has declared, by the file's own numbers.
template <class Value>
class Declared {
 public:
  Declared(const RecordingLines& lines, std::string_view what) : lines_(&lines), what_(what) {}

  Value& add(std::int64_t number) {
    const auto [entry, is_new] = values_.try_emplace(number);
    if (!is_new) lines_->fail(fmt::format("{} {} is declared twice", what_, number));
    return entry->second;
  }
  Value& add(RecordFields& fields) { return add(fields.integer(what_, 0, INT64_MAX)); }

  Value& take(RecordFields& fields) {
    const std::int64_t number = fields.integer(what_, 0, INT64_MAX);
    const auto found = values_.find(number);
    if (found == values_.end()) lines_->fail(fmt::format("{} {} is not declared", what_, number));
    return found->second;
  }

  std::size_t size() const { return values_.size(); }

 private:
  const RecordingLines* lines_;
  std::string_view what_;
  std::unordered_map<std::int64_t, Value> values_;
};

}  // namespace streamproof::traces
