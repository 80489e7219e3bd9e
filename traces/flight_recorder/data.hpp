// Plain data, from a pickle or from JSON. A pickle shares its values, so this is no tree.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/schedule/symbols.hpp"
#include "support/limits.hpp"

namespace streamproof::traces {

// A question about a value of another type gets an empty answer. kNone is such a value.
class PlainData {
 public:
  using Id = std::uint32_t;
  enum class Type : std::uint8_t { Other, Integer, Text, List, Dictionary };

  PlainData(std::string path, const Limits& limits) : path_(std::move(path)), limits_(&limits) {}

  Id add(Type type, std::int64_t integer = 0);
  Id add_text(std::string_view text) { return add(Type::Text, texts_.intern(text)); }
  // To a dictionary, keys and values in turn.
  void append(Id container, std::span<const Id> items);

  const std::string& path() const { return path_; }
  Type type(Id id) const { return id == kNone ? Type::Other : values_[id].type; }
  std::optional<std::int64_t> integer(Id id) const;  // also of a boolean, or of digits in a text
  std::string_view text(Id id) const;
  std::span<const Id> list(Id id) const { return items(id, Type::List); }
  std::span<const Id> pairs(Id id) const { return items(id, Type::Dictionary); }
  Id field(Id dictionary, std::string_view key) const;

 private:
  struct Value {
    Type type;
    std::int64_t payload;  // the integer, or an index into `texts_` or `items_`
  };

  std::span<const Id> items(Id id, Type wanted) const;
  void charge(std::uint64_t steps) const;

  std::string path_;
  const Limits* limits_;
  std::vector<Value> values_;
  std::vector<std::vector<Id>> items_;
  Symbols texts_;
  mutable std::uint64_t steps_ = 0;  // sharing lets a small file stand for a vast one
};

// Both return the root. The first runs nothing, and refuses every opcode that could run code.
PlainData::Id parse_pickle(std::string_view bytes, PlainData& data, const Limits& limits);
PlainData::Id parse_json(std::string_view text, PlainData& data);

class UnsafePickle : public InputError {
 public:
  using InputError::InputError;
};

}  // namespace streamproof::traces
