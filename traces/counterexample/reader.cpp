#include <algorithm>
#include <filesystem>
#include <fstream>
#include <utility>

#include <fmt/core.h>
#include <simdjson.h>

#include "support/files.hpp"
#include "support/hash.hpp"
#include "support/utf8.hpp"
#include "traces/counterexample/checksum.hpp"
#include "traces/counterexample/file.hpp"
#include "traces/counterexample/schema.hpp"
#include "traces/counterexample/validation.hpp"

namespace streamproof::traces {
namespace {

namespace dom = simdjson::dom;

constexpr std::string_view kWriteItAgain =
    "copy it again, or make a new one with `streamproof check --counterexamples DIR`";

class CounterexampleReader {
 public:
  static constexpr bool kReads = true;
  using Schema = CounterexampleSchema<CounterexampleReader>;

  CounterexampleReader(const std::string& path, dom::object root) : path_(path), object_(root) {}

  Counterexample document() {
    std::vector<Statement> statements;
    list("statements", statements);
    for (const Statement& statement : statements) symbols_->add(statement);
    Counterexample counterexample;
    Schema::map(*this, counterexample);
    auto schedule = std::make_shared<Schedule>();
    object("schedule", *schedule);
    schedule->symbols = symbols_;
    counterexample.finding.run = std::move(schedule);
    return counterexample;
  }

  template <class Integer>
  void number(std::string_view key, Integer& value) {
    value = get<Integer>(key).value_or(0);
  }
  void index(std::string_view key, std::uint32_t& id) {
    id = get<std::uint32_t>(key).value_or(kNone);
  }
  void flag(std::string_view key, bool& value) { value = get<bool>(key).value_or(false); }
  void text(std::string_view key, std::string& value) {
    value = get<std::string_view>(key).value_or("");
  }
  void name(std::string_view key, NameId& id) {
    id = symbols_->intern(get<std::string_view>(key).value_or(""));
  }
  void optional_name(std::string_view key, NameId& id) {
    const auto value = get<std::string_view>(key);
    id = value ? symbols_->intern(*value) : kNone;
  }
  void names(std::string_view key, std::vector<NameId>& ids) {
    std::vector<std::string_view> texts;
    list(key, texts);
    for (const std::string_view value : texts) ids.push_back(symbols_->intern(value));
  }

  template <class Enum, class Words>
  void word(std::string_view key, Enum& value, const Words& words) {
    const auto found = std::find(words.begin(), words.end(), get<std::string_view>(key));
    if (found == words.end()) fail(key, "is missing or unknown");
    value = static_cast<Enum>(found - words.begin());
  }
  template <class Enum, class Words>
  void word(std::string_view key, std::optional<Enum>& value, const Words& words) {
    if (find(key)) word(key, value.emplace(), words);
  }

  void statement(std::string_view key, StatementId& id) {
    index(key, id);
    if (id >= symbols_->statement_count()) fail(key, "is out of range");
  }

  template <class T>
  void object(std::string_view key, T& value) {
    const std::optional<dom::element> found = find(key);
    if (!found) fail(key, "is missing");
    take(key, *found, value);
  }
  template <class T>
  void optional(std::string_view key, std::optional<T>& value) {
    value = get<T>(key);
  }
  template <class T>
  void list(std::string_view key, std::vector<T>& values) {
    const std::optional<dom::element> found = find(key);
    if (!found) return;
    dom::array array;
    if (found->get(array) != simdjson::SUCCESS) fail(key, "is not a list");
    values.reserve(array.size());
    for (const dom::element element : array) {
      T value{};
      take(key, element, value);
      values.push_back(std::move(value));
    }
  }

 private:
  [[noreturn]] void fail(std::string_view key, std::string_view problem) const {
    std::string place;
    for (const std::string_view outer : keys_) place.append(outer).append(".");
    refuse_counterexample(path_, fmt::format("`{}{}` {}", place, key, problem));
  }

  std::optional<dom::element> find(std::string_view key) const {
    dom::element element;
    if (object_.at_key(key).get(element) != simdjson::SUCCESS) return std::nullopt;
    return element;
  }

  template <class T>
  std::optional<T> get(std::string_view key) {
    const std::optional<dom::element> found = find(key);
    if (!found) return std::nullopt;
    T value{};
    take(key, *found, value);
    return value;
  }

  void take(std::string_view key, dom::element element, std::shared_ptr<const Program>& value) {
    auto program = std::make_shared<Program>();
    take(key, element, *program);
    value = std::move(program);
  }
  template <class T>
  void take(std::string_view key, dom::element element, T& value) {
    if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, std::string_view>) {
      if (element.get(value) != simdjson::SUCCESS) fail(key, "has the wrong type");
    } else if constexpr (std::is_integral_v<T>) {
      std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t> wide = 0;
      if (element.get(wide) != simdjson::SUCCESS || !std::in_range<T>(wide)) {
        fail(key, "is not a whole number in its range");
      }
      value = static_cast<T>(wide);
    } else {
      const dom::object outer = object_;
      if (element.get(object_) != simdjson::SUCCESS) fail(key, "is not an object");
      keys_.push_back(key);
      Schema::map(*this, value);
      keys_.pop_back();
      object_ = outer;
    }
  }

  const std::string& path_;
  dom::object object_;
  std::vector<std::string_view> keys_;
  std::shared_ptr<Symbols> symbols_ = std::make_shared<Symbols>();
};

// The parser bounds the depth.
std::uint64_t json_value_hash(dom::element value, bool outermost) {
  Hash hash;
  dom::object object;
  dom::array array;
  std::string_view text;
  if (value.get(object) == simdjson::SUCCESS) {
    std::uint64_t sum = 0;
    for (const dom::key_value_pair field : object) {
      if (outermost && field.key == "checksum") continue;
      sum += Hash().add(field.key).add(json_value_hash(field.value, false)).value();
    }
    return hash.add('{').add(sum).value();
  }
  if (value.get(array) == simdjson::SUCCESS) {
    hash.add('[');
    for (const dom::element element : array) hash.add(json_value_hash(element, false));
    return hash.value();
  }
  if (value.get(text) == simdjson::SUCCESS) return hash.add('"').add(text).value();
  if (std::int64_t number = 0; value.get(number) == simdjson::SUCCESS) {
    return hash.add('0').add(static_cast<std::uint64_t>(number)).value();
  }
  return hash.add(simdjson::minify(value)).value();
}

std::string checksum_of(dom::element root) {
  return fmt::format("{:016x}", json_value_hash(root, true));
}

bool begins_like_counterexample(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos && text[first] == '{' &&
         text.find(fmt::format("\"{}\"", kCounterexampleFormat)) != std::string_view::npos;
}

[[noreturn]] void refuse_other_file(const std::string& path) {
  throw InputError({path}, "this is not a counterexample file, or only the very start of one",
                   "`streamproof check --counterexamples DIR INPUT` writes them");
}

[[noreturn]] void refuse_broken_json(std::string_view text, const std::string& path) {
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  if (text.ends_with("\n}")) {
    throw InputError({path}, "this counterexample is damaged: it is not valid JSON",
                     std::string(kWriteItAgain));
  }
  const auto line = static_cast<std::uint32_t>(1 + std::count(text.begin(), text.end(), '\n'));
  const auto column = static_cast<std::uint32_t>(text.size() - (text.rfind('\n') + 1) + 1);
  throw InputError({path, line, column},
                   "this counterexample is cut off or damaged: its JSON does not end here",
                   std::string(kWriteItAgain));
}

// The version comes before the checksum, since a later one may compute that in another way.
void check_envelope(dom::element root, const std::string& path) {
  std::string_view format;
  if (root["format"].get(format) != simdjson::SUCCESS || format != kCounterexampleFormat) {
    refuse_other_file(path);
  }
  std::uint64_t version = 0;
  if (root["version"].get(version) != simdjson::SUCCESS || version == 0) {
    refuse_counterexample(path, "`version` is missing or not a positive whole number");
  }
  if (version > kCounterexampleVersion) {
    throw InputError({path},
                     fmt::format("this counterexample has format version {}, and this streamproof "
                                 "reads up to version {}",
                                 version, kCounterexampleVersion),
                     "open it with a newer streamproof");
  }
  std::string_view checksum;
  if (root["checksum"].get(checksum) != simdjson::SUCCESS || checksum != checksum_of(root)) {
    throw InputError({path},
                     "this counterexample was edited or damaged: its checksum does not match",
                     std::string(kWriteItAgain));
  }
}

}  // namespace

std::string counterexample_checksum(std::string_view json) {
  dom::parser parser;
  dom::element root;
  if (const auto error = parser.parse(json.data(), json.size()).get(root)) {
    throw InputError(
        {}, fmt::format("cannot store a counterexample: {}", simdjson::error_message(error)));
  }
  return checksum_of(root);
}

bool is_counterexample(const std::string& path) {
  constexpr std::size_t kLookAhead = 1U << 16;  // a tool that sorts keys puts `format` third
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return false;
  std::string head(kLookAhead, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(head.data(), kLookAhead);
  head.resize(file.gcount());
  return begins_like_counterexample(without_byte_order_mark(head));
}

Counterexample read_counterexample(const std::string& path, const Limits& limits) {
  Limit size = limits.memory_bytes;
  size.what = "bytes in a counterexample";
  return parse_counterexample(read_file(path, size), path, limits);
}

Counterexample parse_counterexample(std::string_view text, const std::string& path,
                                    const Limits& limits) {
  text = without_byte_order_mark(text);
  if (!begins_like_counterexample(text)) refuse_other_file(path);
  dom::parser parser;
  dom::element root;
  dom::object fields;
  if (parser.parse(text.data(), text.size()).get(root) != simdjson::SUCCESS ||
      root.get(fields) != simdjson::SUCCESS) {
    refuse_broken_json(text, path);
  }
  check_envelope(root, path);
  Counterexample counterexample = CounterexampleReader(path, fields).document();
  validate_counterexample(counterexample, path, limits);
  return counterexample;
}

}  // namespace streamproof::traces
