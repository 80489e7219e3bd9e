#include "model/language/yaml/document.hpp"

#include <set>
#include <sstream>

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "model/language/syntax/words.hpp"
#include "model/language/yaml/mask_python.hpp"
#include "support/utf8.hpp"

namespace streamproof::spec {
namespace {

std::size_t escape_length(std::string_view text) {
  if (escaped_pair(text)) return 12;
  return text.starts_with("\\x")   ? 4
         : text.starts_with("\\u") ? 6
         : text.starts_with("\\U") ? 10
                                   : 2;
}

// Finds where each character of the scalar `value` stands in `text`, where it begins at `at`.
Excerpt trace_scalar(std::string_view value, std::string_view text, std::size_t at) {
  const char style = at < text.size() ? text[at] : ' ';
  if (is_one_of(style, "\"'")) ++at;
  if (is_one_of(style, "|>")) at = std::min(text.find('\n', at), text.size());
  const auto rest = [&] { return text.substr(std::min(at, text.size())); };
  Excerpt excerpt(at);
  for (std::size_t i = 0; i < value.size();) {
    while (at < text.size()) {
      if (style == '"' && rest().starts_with("\\\n")) {
        at = std::min(text.find_first_not_of(" \t", at + 2), text.size());
      } else if (is_space(text[at]) && !is_space(value[i])) {
        ++at;
      } else {
        break;
      }
    }
    const bool escape = style == '"' && rest().starts_with('\\');
    const std::size_t start = at;
    const std::size_t bytes = std::max<std::size_t>(first_code_point(value.substr(i)).bytes, 1);
    for (std::size_t k = 0; k < bytes; ++k) excerpt.push(value[i++], escape ? start : start + k);
    at += escape ? escape_length(rest()) : style == '\'' && rest().starts_with("''") ? 2 : bytes;
  }
  return excerpt;
}

class Builder : public YAML::EventHandler {
 public:
  Builder(const Source& source, const Limits& limits, MaskedSource& masked, std::deque<Node>& nodes)
      : source_(source), limits_(limits), masked_(masked), nodes_(nodes) {}

  const Node* root() const { return root_; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (root_ == nullptr) return;
    if (!std::string_view(source_.text()).substr(offset_of(mark)).starts_with("---")) {
      source_.fail(offset_of(mark), "this stands outside the spec's mapping",
                   "line it up with the other keys, or remove it");
    }
    second_document_ = offset_of(mark);
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (second_document_) return;
    Node& node = make(Node::Kind::Null, mark, "");
    const std::string_view rest = std::string_view(source_.text()).substr(node.offset);
    const std::string_view word = rest.starts_with('~') ? "~" : leading_word(rest);
    const bool is_value = !open_.empty() && open_.back().key != nullptr;
    const bool spelt = is_one_of(word, {"~", "null", "Null", "NULL"}) &&
                       !(is_value && rest.substr(word.size()).starts_with(':'));
    if (spelt) {
      node.scalar = trace_scalar(word, source_.text(), node.offset);
    } else {
      node.kind = Node::Kind::Missing;
      if (is_value) node.offset = open_.back().key->offset;
    }
    finish({&node, 1, 0}, anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    Node& node = make(Node::Kind::Scalar, mark, tag);
    node.quoted = tag == "!" || tag.ends_with(":str");
    if (tag.ends_with(":null")) node.kind = Node::Kind::Null;
    const auto piece = masked_.pieces.find(node.offset);
    node.scalar = piece != masked_.pieces.end() && value == "x"
                      ? piece->second
                      : trace_scalar(value, source_.text(), node.offset);
    if (piece != masked_.pieces.end() && value != "x") {
      source_.fail(node.offset, "YAML cannot read this as one value", "put it in quotes");
    }
    constexpr std::size_t kBytesPerNode = 64;  // a long scalar weighs as much as many nodes
    finish({&node, 1 + node.text().size() / kBytesPerNode, 0}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end())
      source_.fail(offset_of(mark), "this alias stands inside its anchor");
    const Tree tree = found->second;
    repeated_ += tree.weight;
    if (repeated_ > limits_.aliases.value) limits_.aliases.refuse(source_.locate(offset_of(mark)));
    check_depth(tree.height, offset_of(mark));
    finish(tree, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(make(Node::Kind::Sequence, mark, tag), anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(make(Node::Kind::Mapping, mark, tag), anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override {
    merge_keys(*open_.back().tree.node);
    close();
  }

 private:
  struct Tree {
    Node* node;
    std::uint64_t weight;
    std::size_t height;
  };
  struct Open {
    Tree tree;
    YAML::anchor_t anchor;
    const Node* key = nullptr;  // that still waits for its value
  };

  Offset offset_of(const YAML::Mark& mark) const {
    return std::min<std::size_t>(std::max(mark.pos, 0), source_.text().size());
  }

  Node& make(Node::Kind kind, const YAML::Mark& mark, std::string_view tag) {
    if (second_document_) {
      source_.fail(*second_document_, "a spec is one YAML document, and a second one starts here",
                   "put each spec in a file of its own");
    }
    constexpr std::string_view kStandard = "tag:yaml.org,2002:";
    if (tag.starts_with(kStandard)) tag.remove_prefix(kStandard.size());
    if (!is_one_of(tag, {"", "?", "!", "str", "int", "float", "bool", "null", "seq", "map",
                         "python/tuple"})) {
      source_.fail(offset_of(mark), "YAML reads this as a tag, and a spec has no use for it",
                   "remove it, or put the text in quotes");
    }
    Node& node = nodes_.emplace_back();
    node.kind = kind;
    node.offset = skip_properties(source_.text(), offset_of(mark));
    return node;
  }

  void check_depth(std::size_t height, Offset offset) const {
    if (open_.size() + height > limits_.nesting.value) {
      limits_.nesting.refuse(source_.locate(offset));
    }
  }

  void open(Node& node, YAML::anchor_t anchor) {
    check_depth(1, node.offset);
    open_.push_back({{&node, 1, 1}, anchor});
  }

  void close() {
    const Open done = open_.back();
    open_.pop_back();
    finish(done.tree, done.anchor);
  }

  void finish(const Tree& tree, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = tree;
    if (open_.empty()) {
      root_ = tree.node;
      return;
    }
    Open& parent = open_.back();
    parent.tree.weight += tree.weight;
    parent.tree.height = std::max(parent.tree.height, tree.height + 1);
    if (parent.tree.node->kind == Node::Kind::Sequence) {
      parent.tree.node->items.push_back(tree.node);
    } else if (parent.key == nullptr) {
      parent.key = tree.node;
    } else {
      parent.tree.node->entries.push_back({std::exchange(parent.key, nullptr), tree.node});
    }
  }

  // `<<: *base` brings in the entries that the mapping does not have itself.
  void merge_keys(Node& mapping) const {
    const auto is_merge = [](const Node::Entry& e) { return e.key->text() == "<<"; };
    std::vector<const Node*> bases;
    for (const Node::Entry& entry : mapping.entries) {
      if (!is_merge(entry)) continue;
      if (entry.value->kind != Node::Kind::Sequence) bases.push_back(entry.value);
      bases.insert(bases.end(), entry.value->items.begin(), entry.value->items.end());
    }
    if (std::erase_if(mapping.entries, is_merge) == 0) return;
    std::set<std::string_view> keys;
    for (const Node::Entry& entry : mapping.entries) keys.insert(entry.key->text());
    for (const Node* base : bases) {
      if (base->kind != Node::Kind::Mapping)
        source_.fail(base->offset, "`<<` merges only mappings");
      for (const Node::Entry& entry : base->entries) {
        if (keys.insert(entry.key->text()).second) mapping.entries.push_back(entry);
      }
    }
  }

  const Source& source_;
  const Limits& limits_;
  MaskedSource& masked_;
  std::deque<Node>& nodes_;
  const Node* root_ = nullptr;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Tree> anchors_;
  std::uint64_t repeated_ = 0;
  std::optional<Offset> second_document_;
};

[[noreturn]] void fail_in_plain_words(const Source& source, const YAML::Exception& error) {
  namespace Message = YAML::ErrorMsg;
  const Offset at = std::max(error.mark.pos, 0);
  if (error.msg == Message::END_OF_MAP || error.msg == Message::END_OF_SEQ) {
    source.fail(at, "this does not line up with anything above it",
                "give the items of one list, or the keys of one mapping, the same indentation; "
                "indent a block at least two spaces past the dash that opens it");
  }
  if (error.msg == Message::MAP_VALUE) {
    source.fail(at, "YAML does not expect a colon here",
                "if it is part of a text, put the text in quotes; if it ends a key, check the "
                "key's indentation and the colon of the line above");
  }
  if (error.msg == Message::END_OF_MAP_FLOW || error.msg == Message::END_OF_SEQ_FLOW) {
    source.fail(at, "YAML expects a comma or a closing bracket here",
                "add it, or put the value in quotes");
  }
  if (error.msg.starts_with(Message::UNKNOWN_ANCHOR)) {
    source.fail(at, "YAML reads this as an alias, and there is no anchor of that name",
                "define it above with `&name`, or put the text in quotes");
  }
  source.fail(at, "this is not valid YAML: " + error.msg);
}

}  // namespace

Document::Document(const Source& source, const Limits& limits) {
  MaskedSource masked = mask_python(source, limits);
  std::istringstream stream(masked.yaml);
  Builder builder(source, limits, masked, nodes_);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    fail_in_plain_words(source, error);
  }
  root_ = builder.root() != nullptr ? builder.root() : &nodes_.emplace_back();
}

}  // namespace streamproof::spec
