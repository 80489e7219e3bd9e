#include "api/gate/old_values.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "model/language/defaults.hpp"
#include "support/text.hpp"

namespace streamproof::api {
namespace {

using Values = std::map<std::string, std::string>;

// Of every param, and of `ranks`. None if the spec refuses them.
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

bool is_whole_number(const std::string& value) {
  return value.find_first_not_of("0123456789") == std::string::npos;
}

// The params that hold a size, and that the other spec lacks, in the order of their declarations.
std::vector<std::string> own_sizes(const Input& input, const Input& other) {
  Values values = values_of(input);
  std::vector<std::string> names = input.spec->setting_names();
  std::erase_if(names, [&](const std::string& name) {
    return other.spec->has_setting(name) || !is_whole_number(values[name]);
  });
  return names;
}

// From the old name to the new, where as many sizes come as go.
Values renamed_sizes(const Input& before, const Input& after) {
  const std::vector<std::string> gone = own_sizes(before, after);
  const std::vector<std::string> added = own_sizes(after, before);
  Values renamed;
  for (std::size_t i = 0; gone.size() == added.size() && i < gone.size(); ++i)
    renamed[gone[i]] = added[i];
  return renamed;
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
  spec::Settings& settings = input.heading.settings;
  const auto set = [&](const std::string& name, const std::string& value) {
    std::erase_if(settings, [&](const spec::Setting& one) { return one.name == name; });
    settings.push_back({name, value});
  };
  for (const auto& [name, value] : old) {
    if (name != "ranks" && usual.at(name) != value) set(name, value);
  }
  // `ranks` may follow from the params.
  if (values_of(input)["ranks"] != old.at("ranks")) set("ranks", old.at("ranks"));
  return input;
}

}  // namespace

std::vector<OldValues> old_values_left_out(const std::vector<Input>& old_sweep,
                                           const std::vector<Input>& new_sweep) {
  const std::vector<Values> now = values_of_each(new_sweep);
  const auto offered = values_by_name(now);
  const Values renamed = renamed_sizes(old_sweep.front(), new_sweep.front());
  const auto is_renamed = [&](const std::string& name) {
    return std::ranges::any_of(renamed, [&](const auto& names) { return names.second == name; });
  };
  const auto shared = [&](const Values& values) {  // by their new names
    Values both;
    for (const auto& [own, value] : values) {
      const std::string name = renamed.contains(own) ? renamed.at(own) : own;
      if (is_renamed(name) || (old_sweep.front().spec->has_setting(name) && offered.contains(name)))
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
      one.may_be_ruled_out = one.may_be_ruled_out && (raised || is_renamed(name));
    }
    // Each value is still there, but no longer beside the others.
    if (one.changed.empty()) {
      one.changed.push_back({"ranks", old.at("ranks"), "another number for these params"});
      one.may_be_ruled_out = false;
    }
  }
  return left_out;
}

std::vector<ChangedValue> removed_sizes(const std::vector<Input>& old_sweep, const Input& after) {
  std::vector<ChangedValue> removed;
  if (!renamed_sizes(old_sweep.front(), after).empty()) return removed;
  auto values = values_by_name(values_of_each(old_sweep));
  for (const std::string& name : own_sizes(old_sweep.front(), after))
    removed.push_back({name, join(values[name], " or ")});
  return removed;
}

}  // namespace streamproof::api
