#include "support/quantities.hpp"

#include <array>
#include <cmath>

#include <fmt/core.h>

namespace streamproof {
namespace {

std::string one_decimal(double value) {
  std::string text = fmt::format("{:.1f}", value);
  if (text.ends_with(".0")) text.resize(text.size() - 2);
  return text;
}

}  // namespace

std::string format_ratio(double ratio) {
  const double percent = 100 * ratio;
  const bool round = percent >= 10 && std::abs(percent - 100) >= 1;
  return one_decimal(round ? std::round(percent) : percent) + "%";
}

std::string format_change(double ratio) {
  const std::string size = format_ratio(std::abs(ratio));
  return size == "0%" ? size : (ratio < 0 ? "-" : "+") + size;
}

std::string format_bytes(std::int64_t bytes) {
  constexpr std::array kUnits{" B", " KiB", " MiB", " GiB", " TiB"};
  auto size = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  return one_decimal(size) + kUnits[unit];
}

std::string format_duration(std::int64_t nanoseconds) {
  const bool seconds = std::abs(nanoseconds) >= 1'000'000'000;
  const bool millis = std::abs(nanoseconds) >= 1'000'000;
  const double unit = seconds ? 1e9 : millis ? 1e6 : 1e3;
  std::string number = fmt::format("{:.3f}", static_cast<double>(nanoseconds) / unit);
  while (number.back() == '0') number.pop_back();
  if (number.back() == '.') number.pop_back();
  return number + (seconds ? " s" : millis ? " ms" : " us");
}

}  // namespace streamproof
