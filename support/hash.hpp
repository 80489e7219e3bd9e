// Hashes that are the same on every machine, so that they may be stored.
#pragma once

#include <cstdint>
#include <string_view>

namespace streamproof {

// The finaliser of SplitMix64.
constexpr std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
  return x ^ (x >> 31);
}

class Hash {
 public:
  constexpr Hash& add(std::uint64_t word) {
    state_ = scramble(state_ + 0x9e3779b97f4a7c15U + word);
    return *this;
  }
  constexpr Hash& add(std::string_view text) {
    for (const char c : text) add(static_cast<unsigned char>(c));
    return add(text.size());
  }
  constexpr std::uint64_t value() const { return state_; }

 private:
  std::uint64_t state_ = 0;
};

}  // namespace streamproof
