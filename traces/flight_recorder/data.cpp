#include "traces/flight_recorder/data.hpp"

#include <charconv>

#include <simdjson.h>

namespace streamproof::traces {
namespace {

// The parser bounds the depth.
PlainData::Id add_json_value(simdjson::dom::element value, PlainData& data) {
  using simdjson::dom::element_type;
  std::vector<PlainData::Id> items;
  switch (value.type()) {
    case element_type::INT64: return data.add(PlainData::Type::Integer, std::int64_t(value));
    case element_type::BOOL: return data.add(PlainData::Type::Integer, bool(value) ? 1 : 0);
    case element_type::STRING: return data.add_text(std::string_view(value));
    case element_type::ARRAY:
      for (const auto item : simdjson::dom::array(value)) {
        items.push_back(add_json_value(item, data));
      }
      break;
    case element_type::OBJECT:
      for (const auto field : simdjson::dom::object(value)) {
        items.push_back(data.add_text(field.key));
        items.push_back(add_json_value(field.value, data));
      }
      break;
    default: return data.add(PlainData::Type::Other);
  }
  const PlainData::Id container =
      data.add(value.is_array() ? PlainData::Type::List : PlainData::Type::Dictionary);
  data.append(container, items);
  return container;
}

}  // namespace

PlainData::Id PlainData::add(Type type, std::int64_t integer) {
  limits_->operations.enforce(values_.size() + 1, path_);
  if (type == Type::List || type == Type::Dictionary) {
    integer = std::ssize(items_);
    items_.emplace_back();
  }
  values_.push_back({type, integer});
  return static_cast<Id>(values_.size() - 1);
}

void PlainData::append(Id container, std::span<const Id> items) {
  std::vector<Id>& own = items_[values_[container].payload];
  own.insert(own.end(), items.begin(), items.end());
}

void PlainData::charge(std::uint64_t steps) const {
  steps_ += steps;
  limits_->steps.enforce(steps_, path_);
}

std::optional<std::int64_t> PlainData::integer(Id id) const {
  if (type(id) == Type::Integer) return values_[id].payload;
  const std::string_view digits = text(id);
  std::int64_t value = 0;
  const bool read =
      std::from_chars(digits.data(), digits.data() + digits.size(), value).ec == std::errc();
  return read ? std::optional(value) : std::nullopt;
}

std::string_view PlainData::text(Id id) const {
  if (type(id) != Type::Text) return {};
  const std::string_view found = texts_.name(values_[id].payload);
  charge(found.size() / 16);
  return found;
}

std::span<const PlainData::Id> PlainData::items(Id id, Type wanted) const {
  if (type(id) != wanted) return {};
  const std::vector<Id>& own = items_[values_[id].payload];
  charge(own.size());
  return own;
}

PlainData::Id PlainData::field(Id dictionary, std::string_view key) const {
  const std::span<const Id> all = pairs(dictionary);
  for (std::size_t i = 0; i + 1 < all.size(); i += 2) {
    if (text(all[i]) == key) return all[i + 1];
  }
  return kNone;
}

PlainData::Id parse_json(std::string_view text, PlainData& data) {
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  if (parser.parse(text.data(), text.size()).get(root) != simdjson::SUCCESS) {
    throw InputError({data.path()}, "the JSON is cut off or not valid");
  }
  return add_json_value(root, data);
}

}  // namespace streamproof::traces
