#include <algorithm>
#include <filesystem>
#include <map>
#include <unordered_map>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "support/files.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"
#include "traces/counterexample/checksum.hpp"
#include "traces/counterexample/file.hpp"
#include "traces/counterexample/schema.hpp"

namespace streamproof::traces {
namespace {

// Writes the text directly: a tree of millions of calls would take many times their memory. Each
// element of a table gets one line.
class CounterexampleWriter {
 public:
  static constexpr bool kReads = false;
  using Schema = CounterexampleSchema<CounterexampleWriter>;

  explicit CounterexampleWriter(const Symbols& symbols) : symbols_(symbols) {}

  std::string document(const Counterexample& counterexample, std::string_view checksum) {
    open('{', true);
    text("format", kCounterexampleFormat);
    number("version", counterexample_version(*counterexample.finding.run));
    text("checksum", checksum);
    Schema::map(*this, counterexample);
    object("schedule", *counterexample.finding.run);
    list("statements", statements_);
    close('}');
    out_ += '\n';
    return std::move(out_);
  }

  template <class Integer>
  void number(std::string_view key, Integer value) {
    if (value != 0) field(key, std::to_string(value));
  }
  void index(std::string_view key, std::uint32_t id) {
    if (id != kNone) field(key, std::to_string(id));
  }
  void flag(std::string_view key, bool value) {
    if (value) field(key, "true");
  }
  void text(std::string_view key, std::string_view value) {
    if (!value.empty()) field(key, quoted(value));
  }
  void name(std::string_view key, NameId id) { text(key, symbols_.name(id)); }
  void optional_name(std::string_view key, NameId id) {
    if (id != kNone) field(key, quoted(symbols_.name(id)));
  }
  void names(std::string_view key, const std::vector<NameId>& ids) {
    std::vector<std::string_view> texts;
    texts.reserve(ids.size());
    for (const NameId id : ids) texts.push_back(symbols_.name(id));
    list(key, texts);
  }

  template <class Enum, class Words>
  void word(std::string_view key, Enum value, const Words& words) {
    text(key, words.at(static_cast<std::size_t>(value)));
  }
  template <class Enum, class Words>
  void word(std::string_view key, std::optional<Enum> value, const Words& words) {
    if (value) word(key, *value, words);
  }

  void statement(std::string_view key, StatementId id) {
    const auto [known, is_new] = places_.try_emplace(id, statements_.size());
    if (is_new) statements_.push_back(symbols_.statement(id));
    index(key, known->second);
  }

  template <class T>
  void object(std::string_view key, const T& value) {
    field(key, "");
    element(value);
  }
  template <class T>
  void optional(std::string_view key, const std::optional<T>& value) {
    if (value) object(key, *value);
  }
  template <class T>
  void list(std::string_view key, const std::vector<T>& values) {
    if (values.empty()) return;
    field(key, "");
    open('[', std::is_class_v<T> && !std::is_same_v<T, std::string_view>);
    for (const T& value : values) {
      separate();
      element(value);
    }
    close(']');
  }

 private:
  struct OpenValue {
    bool on_lines = false;
    bool empty = true;
  };

  // A path need not be UTF-8, and JSON must.
  static std::string quoted(std::string_view value) {
    const auto plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
    if (std::all_of(value.begin(), value.end(), plain)) return '"' + std::string(value) + '"';
    return nlohmann::json(value).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  }

  void element(const std::shared_ptr<const Program>& program) { element(*program); }
  template <class T>
  void element(const T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      out_ += value ? "true" : "false";
    } else if constexpr (std::is_integral_v<T>) {
      out_ += std::to_string(value);
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      out_ += quoted(value);
    } else {
      open('{', std::is_same_v<T, Finding> || std::is_same_v<T, Hang> ||
                    std::is_same_v<T, Schedule> || std::is_same_v<T, Program>);
      Schema::map(*this, value);
      close('}');
    }
  }

  void field(std::string_view key, std::string_view value) {
    separate();
    out_.append("\"").append(key).append("\": ").append(value);
  }
  void separate() {
    const bool first = std::exchange(levels_.back().empty, false);
    if (!first) out_ += ',';
    if (levels_.back().on_lines) {
      new_line();
    } else if (!first) {
      out_ += ' ';
    }
  }
  void open(char bracket, bool on_lines) {
    out_ += bracket;
    levels_.push_back({on_lines});
  }
  void close(char bracket) {
    const bool on_lines = levels_.back().on_lines;
    levels_.pop_back();
    if (on_lines) new_line();
    out_ += bracket;
  }
  void new_line() { out_.append("\n").append(levels_.size(), ' '); }

  const Symbols& symbols_;
  std::string out_;
  std::vector<OpenValue> levels_;
  std::vector<Statement> statements_;  // those that are used, in order of first use
  std::unordered_map<StatementId, std::uint32_t> places_;
};

// `zero2-write-after-read-1f0c9a2b`. The digits tell apart the causes of one input, the
// combinations of a sweep, and inputs of one name in different folders.
std::string counterexample_stem(const Counterexample& counterexample) {
  constexpr std::size_t kMostLetters = 64;
  const std::filesystem::path input =
      std::filesystem::path(counterexample.input).lexically_normal();
  std::string stem = (input.has_filename() ? input : input.parent_path()).stem().string();
  stem.resize(std::min(stem.size(), kMostLetters));
  std::replace_if(stem.begin(), stem.end(), std::not_fn(is_alphanumeric), '-');
  stem.erase(0, stem.find_first_not_of('-'));

  Hash hash;
  hash.add(input.string()).add(fingerprint(counterexample.finding));
  for (const spec::Setting& setting : counterexample.settings) {
    hash.add(setting.name).add(setting.value);
  }
  return fmt::format("{}-{}-{:08x}", stem.empty() ? "input" : stem,
                     to_string(counterexample.finding.kind), hash.value() >> 32);
}

}  // namespace

std::string counterexample_text(const Counterexample& counterexample) {
  const std::string blank(16, '0');
  std::string text =
      CounterexampleWriter(*counterexample.finding.run->symbols).document(counterexample, blank);
  text.replace(text.find(blank), blank.size(), counterexample_checksum(text));
  return text;
}

std::vector<std::string> write_counterexamples(const std::vector<Counterexample>& counterexamples,
                                               const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    throw InputError({folder}, "cannot make a folder for counterexamples: " + error.message());
  }
  std::vector<std::string> paths;
  std::map<std::string, int> uses;
  for (const Counterexample& counterexample : counterexamples) {
    std::string name = counterexample_stem(counterexample);
    if (const int use = ++uses[name]; use > 1) name += fmt::format("-{}", use);
    paths.push_back((std::filesystem::path(folder) / (name + ".json")).string());
    write_file(paths.back(), counterexample_text(counterexample));
  }
  return paths;
}

}  // namespace streamproof::traces
