#include "model/language/vm/heap.hpp"

#include <algorithm>

namespace streamproof::spec {

Value Heap::make(Type type, std::size_t size) {
  const auto count = static_cast<std::uint32_t>(size);
  objects_.push_back({cells_.size(), count, count});
  cells_.resize(cells_.size() + size);
  return Value::of(type, objects_.size() - 1);
}

Value Heap::make(Type type, std::span<const Value> items) {
  const auto count = static_cast<std::uint32_t>(items.size());
  objects_.push_back({cells_.size(), count, count});
  cells_.insert(cells_.end(), items.begin(), items.end());
  return Value::of(type, objects_.size() - 1);
}

void Heap::resize(const Value& object, std::size_t size) {
  Object& place = objects_[object.id];
  if (size > place.capacity) {
    const bool is_last = place.begin + place.capacity == cells_.size();
    const std::size_t begin = is_last ? place.begin : cells_.size();
    place.capacity = std::max<std::size_t>(size, std::size_t{place.size} + place.size / 2 + 2);
    cells_.resize(begin + place.capacity);
    if (!is_last) std::copy_n(cells_.data() + place.begin, place.size, cells_.data() + begin);
    place.begin = begin;
  }
  place.size = size;
}

void Heap::push(const Value& object, Value item) {
  resize(object, size(object) + 1);
  items(object).back() = item;
}

// Moves the shorter side, so that a list serves as a queue.
std::size_t Heap::erase(const Value& object, std::size_t index) {
  Value* first = items(object).data();
  Object& place = objects_[object.id];
  const std::size_t after = --place.size - index;
  if (after <= index) {
    std::copy_n(first + index + 1, after, first + index);
    return after;
  }
  std::copy_backward(first, first + index, first + index + 1);
  ++place.begin;
  --place.capacity;
  return index;
}

Value Heap::move_to(Heap& fresh, std::vector<std::uint32_t>& moved, Value value) const {
  if (!value.on_heap()) return value;
  if (moved[value.id] == kNone) {
    moved[value.id] = fresh.make(value.type, items(value)).id;
    // A list that is still growing keeps its room, or each collection would make it move again.
    Object& place = fresh.objects_.back();
    place.capacity = std::min(objects_[value.id].capacity, place.size + place.size / 2);
    fresh.cells_.resize(place.begin + place.capacity);
  }
  value.id = moved[value.id];
  return value;
}

void Heap::finish_collection(Heap& fresh, std::vector<std::uint32_t>& moved) {
  for (std::size_t scan = 0; scan < fresh.cells_.size(); ++scan) {
    if (fresh.cells_[scan].on_heap()) {
      const Value renamed = move_to(fresh, moved, fresh.cells_[scan]);
      fresh.cells_[scan] = renamed;
    }
  }
  fresh.live_bytes_ = fresh.bytes();
  *this = std::move(fresh);
}

}  // namespace streamproof::spec
