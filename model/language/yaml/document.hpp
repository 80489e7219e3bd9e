// A YAML document as a tree in which every node knows its place in the source.
#pragma once

#include <deque>
#include <vector>

#include "model/language/source.hpp"
#include "support/limits.hpp"

namespace streamproof::spec {

struct Node {
  enum class Kind : std::uint8_t { Missing, Null, Scalar, Sequence, Mapping };
  struct Entry {
    const Node* key;
    const Node* value;
  };

  Kind kind = Kind::Missing;  // nothing follows the key; its offset is the key's
  bool quoted = false;
  Offset offset = 0;
  Excerpt scalar;
  std::vector<const Node*> items;
  std::vector<Entry> entries;  // in the file's order, with any repeats

  const std::string& text() const { return scalar.text(); }
  bool is_empty() const { return kind == Kind::Missing || kind == Kind::Null; }
};

// An alias shares its anchor's node, and counts against the limits as if it were a copy.
class Document {
 public:
  Document(const Source& source, const Limits& limits);
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;

  const Node& root() const { return *root_; }

 private:
  std::deque<Node> nodes_;
  const Node* root_ = nullptr;
};

}  // namespace streamproof::spec
