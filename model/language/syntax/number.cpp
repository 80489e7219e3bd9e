#include "model/language/syntax/number.hpp"

#include <array>
#include <charconv>
#include <optional>

#include <fmt/core.h>

#include "model/language/source.hpp"
#include "model/language/syntax/words.hpp"

namespace streamproof::spec {
namespace {

using Flaw = Number::Flaw;

struct UnitSuffix {
  std::string_view name;
  int exponent;
};
constexpr std::array<UnitSuffix, 6> kUnits{
    {{"s", 9}, {"ms", 6}, {"us", 3}, {"ns", 0}, {"µs", 3}, {"μs", 3}}};

// digits x 10^exponent, exactly.
struct Decimal {
  std::string digits;
  std::int64_t exponent = 0;

  bool is_whole() const {
    const std::size_t last = digits.find_last_not_of('0');
    return last == std::string::npos ||
           exponent + static_cast<std::int64_t>(digits.size() - 1 - last) >= 0;
  }

  std::optional<std::int64_t> rounded() const {
    if (digits.find_first_not_of('0') == std::string::npos) return 0;
    const auto size = static_cast<std::int64_t>(digits.size());
    const std::int64_t whole = size + exponent;
    std::int64_t value = 0;
    for (std::int64_t i = 0; i < whole; ++i) {
      if (__builtin_mul_overflow(value, 10, &value) ||
          __builtin_add_overflow(value, i < size ? digits[i] - '0' : 0, &value)) {
        return std::nullopt;
      }
    }
    const bool up = whole >= 0 && whole < size && digits[whole] >= '5';
    if (__builtin_add_overflow(value, up ? 1 : 0, &value)) return std::nullopt;
    return value;
  }

  Number to_float() const {
    const std::string text = fmt::format("{}e{}", digits, exponent);
    double value = 0;
    const std::errc error = std::from_chars(text.data(), text.data() + text.size(), value).ec;
    if (error != std::errc() && exponent >= 0) return {{}, Flaw::TooLarge};
    return {Value::real(value)};
  }
};

bool take(std::string_view& word, std::string_view any) {
  if (word.empty() || !is_one_of(word[0], any)) return false;
  word.remove_prefix(1);
  return true;
}

// An underscore may stand between two digits.
std::string take_digits(std::string_view& word) {
  std::string digits;
  while (!word.empty() && is_digit(word[0])) {
    digits += word[0];
    word.remove_prefix(word.size() > 2 && word[1] == '_' && is_digit(word[2]) ? 2 : 1);
  }
  return digits;
}

std::optional<std::int64_t> take_exponent(std::string_view& word) {
  const bool negative = word.starts_with('-');
  take(word, "+-");
  const Decimal exponent{take_digits(word)};
  if (exponent.digits.empty()) return std::nullopt;
  const std::int64_t size =
      std::min<std::int64_t>(exponent.rounded().value_or(INT32_MAX), INT32_MAX);
  return negative ? -size : size;
}

Number read_in_base(std::string_view word, int base) {
  std::string digits(word);
  std::erase(digits, '_');
  std::int64_t value = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value, base);
  if (error == std::errc::result_out_of_range) return {{}, Flaw::TooLarge};
  if (error != std::errc() || stop != end || value < 0) return {{}, Flaw::NotANumber};
  return {Value::integer(value)};
}

Number read_duration(Decimal decimal, std::string_view unit_name) {
  for (const UnitSuffix& unit : kUnits) {
    if (unit.name != unit_name) continue;
    decimal.exponent += unit.exponent;
    const std::optional<std::int64_t> time = decimal.rounded();
    return time ? Number{Value::duration(*time)} : Number{{}, Flaw::TooLarge};
  }
  return {{}, Flaw::NotANumber};
}

}  // namespace

Number read_number(std::string_view word) {
  if (word.starts_with("0x")) return read_in_base(word.substr(2), 16);
  if (word.starts_with("0o")) return read_in_base(word.substr(2), 8);
  if (word.starts_with("0b")) return read_in_base(word.substr(2), 2);

  Decimal decimal{take_digits(word)};
  const bool has_point = take(word, ".");
  if (has_point) {
    const std::string fraction = take_digits(word);
    decimal.digits += fraction;
    decimal.exponent = -static_cast<std::int64_t>(fraction.size());
  }
  const bool has_exponent = take(word, "eE");
  const std::optional<std::int64_t> exponent = has_exponent ? take_exponent(word) : 0;
  if (decimal.digits.empty() || !exponent) return {{}, Flaw::NotANumber};
  decimal.exponent += *exponent;
  if (!word.empty()) return read_duration(decimal, word);

  const std::optional<std::int64_t> whole = decimal.rounded();
  Number number = {{}, Flaw::TooLarge};
  if (!decimal.is_whole() || (has_point && (!has_exponent || !whole))) {
    number = decimal.to_float();
  } else if (!has_exponent && decimal.digits[0] == '0' && whole != 0) {
    number.flaw = Flaw::LeadingZero;
  } else if (whole) {
    number = {Value::integer(*whole)};
  }
  number.has_exponent = has_exponent;
  return number;
}

void fail_number(const Source& source, Offset offset, std::string_view word, Flaw flaw) {
  if (flaw == Flaw::TooLarge)
    source.fail(offset, fmt::format("`{}` does not fit in 64 bits", word));
  if (flaw == Flaw::LeadingZero) {
    source.fail(offset, fmt::format("`{}` could be decimal or octal", word),
                "drop the leading zero");
  }
  source.fail(offset, fmt::format("`{}` is neither a number nor a duration", word),
              "the units are `ns`, `us`, `ms` and `s`, as in `1.5ms`");
}

std::string format_float(double number) {
  std::string text = fmt::format("{}", number);
  if (text.find_first_of(".en") == std::string::npos) text += ".0";
  return text;
}

std::string format_duration(Nanoseconds time) {
  std::int64_t scale = 1'000'000'000;
  const UnitSuffix* unit = kUnits.data();
  for (; time % scale != 0; scale /= 1000) ++unit;
  return fmt::format("{}{}", time / scale, unit->name);
}

}  // namespace streamproof::spec
