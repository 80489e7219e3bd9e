#include "model/schedule/symbols.hpp"

#include <algorithm>
#include <functional>

#include "support/hash.hpp"

namespace streamproof {

namespace {

// Loops make names that differ only in their last digits. These get neighbouring buckets, which
// spares most of them a cache miss.
std::uint32_t hash_of_name(std::string_view text) {
  const std::size_t stem = text.size() - std::min<std::size_t>(text.size(), 2);
  std::uint32_t ending = 0;
  for (const unsigned char c : text.substr(stem)) ending = 10 * ending + c;
  return static_cast<std::uint32_t>(std::hash<std::string_view>{}(text.substr(0, stem))) + ending;
}

// Double hashing, since such neighbours would make long runs under linear probing. They share a
// stride, and it is odd, so it leads to every bucket.
std::size_t stride_of(std::uint32_t hash) {
  return scramble(hash >> 10) | 1;
}

}  // namespace

Symbols::Symbols() : buckets_(256) {
  intern("");
}

NameId Symbols::intern(std::string_view text) {
  const std::uint32_t hash = hash_of_name(text);
  const std::size_t mask = buckets_.size() - 1;
  std::size_t at = hash & mask;
  for (; buckets_[at].name != kNone; at = (at + stride_of(hash)) & mask) {
    if (buckets_[at].hash == hash && names_[buckets_[at].name] == text) return buckets_[at].name;
  }
  const auto id = static_cast<NameId>(names_.size());
  names_.push_back(store(text));
  buckets_[at] = {hash, id};
  if (names_.size() * 2 > buckets_.size()) grow();
  return id;
}

StatementId Symbols::add(const Statement& statement) {
  statements_.push_back(statement);
  return static_cast<StatementId>(statements_.size() - 1);
}

StatementId Symbols::intern(const Statement& statement) {
  const auto [known, is_new] = interned_.try_emplace(statement);
  return is_new ? known->second = add(statement) : known->second;
}

std::string_view Symbols::store(std::string_view text) {
  constexpr std::size_t kChunkBytes = 16384;
  if (text.size() > unused_size_) {
    unused_size_ = std::max(kChunkBytes, text.size());
    unused_ = chunks_.emplace_back(std::make_unique<char[]>(unused_size_)).get();
  }
  const std::string_view stored(unused_, text.size());
  unused_ = std::copy(text.begin(), text.end(), unused_);
  unused_size_ -= text.size();
  name_bytes_ += text.size();
  return stored;
}

void Symbols::grow() {
  std::vector<Bucket> larger(buckets_.size() * 2);
  const std::size_t mask = larger.size() - 1;
  for (const Bucket& bucket : buckets_) {
    if (bucket.name == kNone) continue;
    std::size_t at = bucket.hash & mask;
    while (larger[at].name != kNone) at = (at + stride_of(bucket.hash)) & mask;
    larger[at] = bucket;
  }
  buckets_ = std::move(larger);
}

}  // namespace streamproof
