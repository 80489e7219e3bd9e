// The objects of a running program, in two flat arrays, so that a copy of them is two memcpys.
#pragma once

#include <span>
#include <vector>

#include "model/language/vm/value.hpp"

namespace streamproof::spec {

// Whatever allocates invalidates the spans that `items` gave.
class Heap {
 public:
  Value make(Type type, std::size_t size);
  Value make(Type type, std::span<const Value> items);  // which must not lie in this heap

  std::span<Value> items(const Value& object) {
    return {cells_.data() + objects_[object.id].begin, objects_[object.id].size};
  }
  std::span<const Value> items(const Value& object) const {
    return {cells_.data() + objects_[object.id].begin, objects_[object.id].size};
  }
  std::size_t size(const Value& object) const { return objects_[object.id].size; }

  void resize(const Value& object, std::size_t size);
  void push(const Value& object, Value item);
  std::size_t erase(const Value& object, std::size_t index);  // gives how many items it moved

  std::size_t object_count() const { return objects_.size(); }
  std::size_t bytes() const {
    return cells_.size() * sizeof(Value) + objects_.size() * sizeof(Object);
  }
  std::size_t live_bytes() const { return live_bytes_; }  // at the last collection

  // Keeps what the roots reach, and renames it. `roots(visit)` calls `visit` on each Value&.
  template <class Roots>
  void collect(Roots roots) {
    Heap fresh;
    fresh.cells_.reserve(cells_.size());
    std::vector<std::uint32_t> moved(objects_.size(), kNone);
    roots([&](Value& root) { root = move_to(fresh, moved, root); });
    finish_collection(fresh, moved);
  }

 private:
  struct Object {
    std::size_t begin;
    std::uint32_t size;
    std::uint32_t capacity;
  };

  Value move_to(Heap& fresh, std::vector<std::uint32_t>& moved, Value value) const;
  void finish_collection(Heap& fresh, std::vector<std::uint32_t>& moved);

  std::vector<Value> cells_;
  std::vector<Object> objects_;
  std::size_t live_bytes_ = 0;
};

}  // namespace streamproof::spec
