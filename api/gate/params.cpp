#include "api/gate/params.hpp"

#include <algorithm>
#include <cctype>
#include <set>
#include <tuple>

#include "model/language/defaults.hpp"

namespace streamproof::api {
namespace {

bool is_in_name(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

// The words and marks of a spec, without its comments. A key is one token with its colon.
std::vector<std::string_view> tokens_of(std::string_view text) {
  std::vector<std::string_view> tokens;
  while (!text.empty()) {
    std::size_t size = std::ranges::find_if_not(text, is_in_name) - text.begin();
    const bool starts_entry =
        tokens.empty() || tokens.back() == "\n" || tokens.back() == "{" || tokens.back() == ",";
    if (size == 0 || (starts_entry && text.substr(size).starts_with(':'))) ++size;
    if (text.starts_with("# ")) {
      size = std::min(text.find('\n'), text.size());
    } else if (text.front() != ' ') {
      tokens.push_back(text.substr(0, size));
    }
    text.remove_prefix(size);
  }
  return tokens;
}

// Each place where the name is read, as the two tokens before it and the one after it.
std::set<std::string> uses_of(const spec::Spec& spec, const std::string& name) {
  const std::vector<std::string_view> tokens = tokens_of(spec.text());
  std::set<std::string> uses;
  for (std::size_t i = 2; i < tokens.size(); ++i) {
    if (tokens[i] != name) continue;
    std::string use;
    for (const std::size_t near : {i - 2, i - 1, i + 1}) {
      if (near < tokens.size() && !spec.has_setting(tokens[near])) use += tokens[near];
      use += ' ';
    }
    uses.insert(std::move(use));
  }
  return uses;
}

std::vector<std::string> own_params(const Input& input, const Input& other) {
  std::vector<std::string> names = input.spec->setting_names();
  std::erase_if(names, [&](const std::string& name) { return other.spec->has_setting(name); });
  return names;
}

}  // namespace

Values values_of(const Input& input) {
  Values values;
  try {
    for (const auto& [name, value] :
         spec::defaults_of(input.spec->instantiate(input.heading.settings))) {
      values[name] = value;
    }
  } catch (const InputError&) {
    return {};
  }
  for (const auto& [name, value] : input.heading.settings) values[name] = value;
  return values;
}

Input with_value(Input input, const std::string& name, const std::string& value) {
  std::erase_if(input.heading.settings, [&](const spec::Setting& one) { return one.name == name; });
  input.heading.settings.push_back({name, value});
  return input;
}

bool is_whole_number(const std::string& value) {
  return value.find_first_not_of("0123456789") == std::string::npos;
}

bool is_used(const spec::Spec& spec, const std::string& name) {
  return !uses_of(spec, name).empty();
}

Values renamed_params(const Input& before, const Input& after) {
  if (!after.spec) return {};
  std::vector<std::pair<std::string, std::set<std::string>>> added;
  for (const std::string& name : own_params(after, before))
    added.emplace_back(name, uses_of(*after.spec, name));
  if (added.empty()) return {};
  Values old_values = values_of(before);
  Values new_values = values_of(after);
  // The most uses in common come first, then equal values, then the order of the declarations.
  std::multimap<std::pair<std::ptrdiff_t, bool>, std::pair<std::string, std::string>> pairs;
  for (const std::string& old : own_params(before, after)) {
    const std::set<std::string> old_uses = uses_of(*before.spec, old);
    for (const auto& [name, uses] : added) {
      const std::ptrdiff_t common = std::ranges::count_if(
          uses, [&](const std::string& use) { return old_uses.contains(use); });
      if (common > 0) pairs.insert({{-common, old_values[old] != new_values[name]}, {old, name}});
    }
  }
  Values renamed;
  std::set<std::string> taken;
  for (const auto& [fit, names] : pairs) {
    if (!renamed.contains(names.first) && taken.insert(names.second).second) renamed.insert(names);
  }
  return renamed;
}

std::optional<Workload> workload_of(const Input& input) try {
  const std::shared_ptr<const Schedule> run = input.resolve();
  std::vector<std::uint64_t> calls;
  calls.reserve(run->programs.size());
  for (const auto& program : run->programs)
    calls.push_back(std::ranges::count_if(program->calls, &Call::is_work));
  Workload workload{0, run->ranks.size(), {}};
  for (const auto& rank : run->ranks) workload.calls += calls[rank.program];
  for (const Buffer& buffer : run->program_of(0).buffers) workload.buffers.push_back(buffer.bytes);
  return workload;
} catch (const InputError&) {
  return std::nullopt;
}

}  // namespace streamproof::api
