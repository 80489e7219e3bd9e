#include "traces/profiler/fields.hpp"

#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string>

#include "support/hash.hpp"

namespace streamproof::traces {

std::string_view unquoted(std::string_view token) {
  while (!token.empty() && static_cast<unsigned char>(token.back()) <= ' ') token.remove_suffix(1);
  return token.size() >= 2 && token.front() == '"' ? token.substr(1, token.size() - 2) : token;
}

std::optional<std::int64_t> token_integer(std::string_view token) {
  token = unquoted(token);
  std::int64_t value = 0;
  if (std::from_chars(token.data(), token.data() + token.size(), value).ec != std::errc()) {
    return std::nullopt;
  }
  return value;
}

std::optional<Nanoseconds> token_microseconds(std::string_view token) {
  token = unquoted(token);
  const char* const end = token.data() + token.size();
  std::int64_t whole = 0;
  auto [at, error] = std::from_chars(token.data(), end, whole);
  constexpr std::int64_t kMost = kLatestTraceTime / 1000;
  if (error != std::errc() || whole > kMost || whole < -kMost) return std::nullopt;
  Nanoseconds fraction = 0;
  if (at != end && *at == '.') {
    int place = 100;
    for (++at; at != end && *at >= '0' && *at <= '9'; ++at, place /= 10) {
      fraction += (*at - '0') * place;
    }
  }
  if (at == end) return whole * 1000 + (token.front() == '-' ? -fraction : fraction);
  if (*at != 'e' && *at != 'E') return std::nullopt;
  const long double scaled = std::strtold(std::string(token).c_str(), nullptr);
  if (std::abs(scaled) > kMost) return std::nullopt;
  return std::llround(scaled * 1000);
}

std::int64_t token_identity(std::string_view token) {
  token = unquoted(token);
  const std::optional<std::int64_t> number = token_integer(token.substr(token.rfind(' ') + 1));
  if (number && !token.starts_with("0x")) return *number;
  return static_cast<std::int64_t>(Hash().add(token).value() >> 33);
}

}  // namespace streamproof::traces
