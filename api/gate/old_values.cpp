#include "api/gate/old_values.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "support/text.hpp"

namespace streamproof::api {
namespace {

// The values that each name has in any combination, in their order.
std::map<std::string, std::vector<std::string>> values_by_name(const std::vector<Values>& sweep) {
  std::map<std::string, std::vector<std::string>> all;
  for (const Values& values : sweep) {
    for (const auto& [name, value] : values) {
      if (std::ranges::find(all[name], value) == all[name].end()) all[name].push_back(value);
    }
  }
  return all;
}

std::vector<Values> values_of_each(const std::vector<Input>& sweep) {
  std::vector<Values> all;
  std::ranges::transform(sweep, std::back_inserter(all), values_of);
  return all;
}

bool is_raised(const ChangedValue& value) {
  return is_whole_number(value.before + value.after) &&
         std::pair(value.before.size(), value.before) < std::pair(value.after.size(), value.after);
}

bool has_name(const spec::Settings& settings, const std::string& name) {
  return std::ranges::find(settings, name, &spec::Setting::name) != settings.end();
}

// The new spec, with only those of the old values set that it would not have anyway.
Input with_values(Input input, const Values& usual, const Values& old) {
  for (const auto& [name, value] : old) {
    if (name != "ranks" && usual.at(name) != value) input = with_value(input, name, value);
  }
  // `ranks` may follow from the params.
  if (values_of(input)["ranks"] != old.at("ranks"))
    input = with_value(input, "ranks", old.at("ranks"));
  return input;
}

// Whether some other value makes the spec do less. Of a list or a word, that cannot be ruled out.
bool may_decide_work(const Input& input, const std::string& name, const std::string& value,
                     std::uint64_t calls) {
  std::vector<std::string> others{"true", "false"};
  if (is_whole_number(value)) {
    others = {"0", "1", "2", value + "0"};
  } else if (value != "true" && value != "false") {
    return value.starts_with('[') || std::isdigit(static_cast<unsigned char>(value.front())) == 0;
  }
  return std::ranges::any_of(others, [&](const std::string& other) {
    const std::optional<Workload> workload = workload_of(with_value(input, name, other));
    return workload && workload->calls < calls;
  });
}

// The combination that does the most.
std::pair<const Input*, std::uint64_t> largest_of(const std::vector<Input>& sweep) {
  std::pair<const Input*, std::uint64_t> largest(&sweep.front(), 0);
  for (const Input& input : sweep) {
    const std::uint64_t calls = workload_of(input).value_or(Workload()).calls;
    if (calls > largest.second) largest = {&input, calls};
  }
  return largest;
}

}  // namespace

std::vector<OldValues> old_values_left_out(const std::vector<Input>& old_sweep,
                                           const std::vector<Input>& new_sweep,
                                           const Values& renamed) {
  const std::vector<Values> now = values_of_each(new_sweep);
  const auto offered = values_by_name(now);
  const auto is_renamed = [&](const std::string& name) {
    return std::ranges::any_of(renamed, [&](const auto& names) { return names.second == name; });
  };
  const auto shared = [&](const Values& values) {  // by their new names
    Values both;
    for (const auto& [own, value] : values) {
      const std::string name = renamed.contains(own) ? renamed.at(own) : own;
      if (offered.contains(name) && (is_renamed(name) || old_sweep.front().spec->has_setting(name)))
        both[name] = value;
    }
    return both;
  };
  std::set<Values> covered;
  for (const Values& values : now) covered.insert(shared(values));

  std::vector<OldValues> left_out;
  for (const Input& before : old_sweep) {
    const Values old = shared(values_of(before));
    if (old.empty() || !covered.insert(old).second) continue;
    OldValues& one =
        left_out.emplace_back(OldValues{&before, with_values(new_sweep.front(), now.front(), old)});
    for (const auto& [name, value] : old) {
      const std::vector<std::string>& values = offered.at(name);
      if (std::ranges::find(values, value) != values.end()) continue;
      one.changed.push_back({name, value, join(values, " or ")});
      const bool raised = is_raised(one.changed.back()) && !has_name(before.heading.settings, name);
      one.may_be_ruled_out = one.may_be_ruled_out && raised;
    }
    // Each value is still there, but no longer beside the others.
    if (one.changed.empty()) {
      one.changed.push_back({"ranks", old.at("ranks"), "another number for these params"});
      one.may_be_ruled_out = false;
    }
  }
  return left_out;
}

std::vector<ChangedValue> removed_sizes(const std::vector<Input>& old_sweep,
                                        const std::vector<Input>& new_sweep, const Values& renamed,
                                        const spec::Settings& pinned) {
  const spec::Spec& old = *old_sweep.front().spec;
  std::vector<std::string> gone = old.setting_names();
  std::erase_if(gone, [&](const std::string& name) {
    return new_sweep.front().spec->has_setting(name) || renamed.contains(name) ||
           has_name(pinned, name) || !is_used(old, name);
  });
  if (gone.empty()) return {};
  const auto [largest, calls] = largest_of(old_sweep);
  if (largest_of(new_sweep).second >= calls) return {};
  Values values = values_of(*largest);
  std::vector<ChangedValue> removed;
  for (const std::string& name : gone) {
    if (may_decide_work(*largest, name, values[name], calls))
      removed.push_back({name, values[name]});
  }
  return removed;
}

// A number that only moves the waits is no size: to change it is to edit the schedule.
std::optional<Input> at_new_sizes(const Input& before, const Input& after, const Values& renamed) {
  const Values now = values_of(after);
  const std::optional<Workload> usual = workload_of(before);
  std::optional<Input> resized;
  for (const auto& [name, value] : values_of(before)) {
    const auto found = now.find(renamed.contains(name) ? renamed.at(name) : name);
    if (found == now.end() || found->second == value) continue;
    if (!is_whole_number(value + found->second) ||
        workload_of(with_value(before, name, found->second)) == usual) {
      return std::nullopt;
    }
    resized = with_value(resized.value_or(before), name, found->second);
  }
  return resized;
}

}  // namespace streamproof::api
