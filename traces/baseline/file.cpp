#include "traces/baseline/file.hpp"

#include <algorithm>
#include <set>
#include <sstream>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "model/finding_kind.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/suggest.hpp"
#include "support/utf8.hpp"
#include "traces/baseline/occurrence_text.hpp"

namespace streamproof::traces {
namespace {

constexpr int kBaselineVersion = 2;
constexpr std::string_view kBaselineFormat = "streamproof-baseline";

class BaselineParser {
  using json = nlohmann::json;

 public:
  BaselineParser(std::string_view text, const std::string& path) : text_(text), path_(path) {}

  Baseline parse() {
    const json document = parse_json();
    if (!document.is_object() || document.value("format", json()) != kBaselineFormat) {
      throw InputError(locate(0), "this is not a baseline",
                       "`streamproof check INPUT --write-baseline FILE` writes one");
    }
    const json version = document.value("version", json());
    if (version != 1 && version != kBaselineVersion) {
      throw InputError(
          locate(text_.find("\"version\"")),
          fmt::format("this program reads only versions 1 to {} of the baseline format",
                      kBaselineVersion));
    }
    refuse_other_keys(document, {"format", "version", "findings"}, 0);
    const auto findings = document.find("findings");
    if (findings == document.end() || !findings->is_array() ||
        !std::all_of(findings->begin(), findings->end(),
                     [](const json& entry) { return entry.is_object(); })) {
      throw InputError(locate(text_.find("\"findings\"")), "`findings` must be a list of objects");
    }
    Baseline baseline;
    for (const json& entry : *findings) {
      baseline.push_back(parse_entry(entry, entry_offsets_[baseline.size()]));
    }
    return baseline;
  }

 private:
  // The library keeps no positions, so they are read off the stream while it parses.
  json parse_json() {
    constexpr int kEntryDepth = 2;
    constexpr int kDeepest = 16;  // enough to get as far as the version of a later format
    std::istringstream stream{std::string(text_)};
    std::vector<std::set<std::string>> keys(kDeepest + 1);
    const auto watch = [&](int depth, json::parse_event_t event, const json& value) {
      const std::size_t offset = stream.rdbuf()->pubseekoff(-1, std::ios::cur, std::ios::in);
      stream.rdbuf()->sbumpc();
      if (event == json::parse_event_t::object_start || event == json::parse_event_t::array_start) {
        if (depth > kDeepest) throw InputError(locate(offset), "a baseline is not nested so deep");
        if (depth == kEntryDepth) entry_offsets_.push_back(offset);
        keys[depth].clear();
      } else if (event == json::parse_event_t::key && !keys[depth - 1].insert(value).second) {
        throw InputError(locate(offset), fmt::format("`{}` is repeated", value.get<std::string>()));
      }
      return true;
    };
    try {
      return json::parse(stream, watch);
    } catch (const json::exception&) {
      const std::size_t read = stream.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
      throw InputError(locate(read - 1), "this baseline is not valid JSON",
                       "look for a comma too many or too few, or a quote that is not closed");
    }
  }

  BaselineEntry parse_entry(const json& object, std::size_t offset) const {
    refuse_other_keys(
        object,
        {"fingerprint", "count", "input", "set", "kind", "summary", "reason", "occurrences"},
        offset);
    const auto text = [&](const char* key) {
      const json value = object.value(key, json(""));
      if (!value.is_string()) refuse(key, offset, "must be a string");
      return value.get<std::string>();
    };
    BaselineEntry entry{text("fingerprint"), 1, text("input"), text("reason"), text("kind"),
                        text("summary")};
    if (entry.fingerprint.size() != 16 ||
        entry.fingerprint.find_first_not_of("0123456789abcdef") != std::string::npos) {
      refuse("fingerprint", offset,
             "must be the sixteen hex digits that `check --format json` gives");
    }
    if (entry.reason.find_first_not_of(" \t\r\n") == std::string::npos) {
      refuse("reason", offset, "must say why this finding is accepted");
    }
    const json count = object.value("count", json(1U));
    if (!count.is_number_unsigned() || count == 0) {
      refuse("count", offset, "must be a whole number above zero");
    }
    entry.count = count.get<std::uint64_t>();
    if (const auto set = object.find("set"); set != object.end()) {
      if (!set->is_object() || !all_strings(*set))
        refuse("set", offset, "must give each name a value in quotes");
      entry.settings = set->get<BaselineSettings>();
    }
    const json occurrences = object.value("occurrences", json::array());
    if (!occurrences.is_array() || !all_strings(occurrences))
      refuse("occurrences", offset, "must be a list of strings");
    for (const json& written : occurrences) {
      std::optional<OccurrenceKey> key = parse_occurrence(written.get<std::string>());
      if (!key) refuse("occurrences", offset, "must be as --write-baseline wrote them");
      entry.occurrences.push_back(std::move(*key));
    }
    if (!occurrences.empty() && !parse_finding_kind(entry.kind))
      refuse("kind", offset, "must be the kind of these occurrences");
    return entry;
  }

  static bool all_strings(const json& values) {
    return std::all_of(values.begin(), values.end(),
                       [](const json& value) { return value.is_string(); });
  }

  void refuse_other_keys(const json& object, const std::vector<std::string>& known,
                         std::size_t offset) const {
    for (const auto& item : object.items()) {
      if (std::find(known.begin(), known.end(), item.key()) != known.end()) continue;
      throw InputError(locate_key(item.key(), offset), fmt::format("unknown key `{}`", item.key()),
                       did_you_mean(item.key(), known));
    }
  }

  [[noreturn]] void refuse(const std::string& key, std::size_t offset,
                           std::string_view problem) const {
    throw InputError(locate_key(key, offset), fmt::format("`{}` {}", key, problem));
  }

  // The key within the object at `offset`, or the object if it lacks the key.
  Location locate_key(const std::string& key, std::size_t offset) const {
    const std::size_t found = text_.find('"' + key + '"', offset);
    const auto next = std::upper_bound(entry_offsets_.begin(), entry_offsets_.end(), offset);
    const bool beyond = offset > 0 && next != entry_offsets_.end() && found > *next;
    return locate(found == std::string_view::npos || beyond ? offset : found);
  }

  Location locate(std::size_t offset) const {
    if (offset >= text_.size()) offset = 0;
    const std::string_view before = text_.substr(0, offset);
    const std::size_t start = before.rfind('\n') + 1;
    const std::size_t characters = count_characters(before.substr(start));
    return {path_, static_cast<std::uint32_t>(1 + std::count(before.begin(), before.end(), '\n')),
            static_cast<std::uint32_t>(1 + characters),
            std::string(text_.substr(start, text_.find_first_of("\r\n", start) - start))};
  }

  std::string_view text_;
  const std::string& path_;
  std::vector<std::size_t> entry_offsets_;
};

}  // namespace

Baseline parse_baseline(std::string_view text, const std::string& path) {
  return BaselineParser(text, path).parse();
}

Baseline read_baseline(const std::string& path, const Limits& limits) {
  Limit size = limits.file_bytes;
  size.what = "bytes in a baseline";
  return parse_baseline(read_file(path, size), path);
}

std::string baseline_json(const Baseline& baseline) {
  auto findings = nlohmann::ordered_json::array();
  for (const BaselineEntry& entry : baseline) {
    nlohmann::ordered_json object{
        {"fingerprint", entry.fingerprint}, {"count", entry.count}, {"input", entry.input}};
    if (entry.settings) object["set"] = *entry.settings;
    object.update({{"kind", entry.kind}, {"summary", entry.summary}, {"reason", entry.reason}});
    for (const OccurrenceKey& key : entry.occurrences)
      object["occurrences"].push_back(occurrence_text(key));
    findings.push_back(std::move(object));
  }
  const nlohmann::ordered_json document{
      {"format", kBaselineFormat}, {"version", kBaselineVersion}, {"findings", findings}};
  return document.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace streamproof::traces
