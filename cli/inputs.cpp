#include "cli/inputs.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include <fmt/core.h>

#include "cli/console.hpp"
#include "model/language/file_names.hpp"
#include "support/suggest.hpp"
#include "traces/counterexample/file.hpp"
#include "traces/profiler/profile.hpp"
#include "traces/recording/recording.hpp"

namespace streamproof::cli {
namespace {

namespace fs = std::filesystem;

// A kind of input other than specs.
struct Reader {
  bool (*recognises)(const std::string& path);  // a file or a folder; looks at little of it
  Schedule (*read)(const std::string& path, const Limits& limits);
};

Schedule read_counterexample_run(const std::string& path, const Limits& limits) {
  return *traces::read_counterexample(path, limits).finding.run;
}

// The first that recognises a path reads it.
constexpr std::array kReaders{Reader{traces::is_counterexample, read_counterexample_run},
                              Reader{traces::looks_like_profile, traces::read_profile},
                              Reader{traces::is_recording, traces::read_recording}};

// A pipe can be read only once, so it is taken to hold a spec.
const Reader* reader_for(const std::string& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error) && !fs::is_directory(path, error)) return nullptr;
  for (const Reader& reader : kReaders) {
    if (reader.recognises(path)) return &reader;
  }
  return nullptr;
}

}  // namespace

void InputOptions::declare(Arguments& arguments) {
  arguments.add("--set", sets, "NAME=VALUE: override a param, or `ranks`");
  for (Limit* limit : limits.all()) declare_limit(arguments, *limit);
}

spec::Settings InputOptions::settings() const {
  spec::Settings all;
  for (const std::string& set : sets) {
    const std::size_t equals = set.find('=');
    if (equals == std::string::npos || equals == 0) {
      throw InputError({}, fmt::format("--set takes NAME=VALUE, not `{}`", set),
                       "for example, `--set buckets=3`");
    }
    spec::Setting setting{set.substr(0, equals), set.substr(equals + 1)};
    std::erase_if(all, [&](const spec::Setting& earlier) { return earlier.name == setting.name; });
    all.push_back(std::move(setting));
  }
  return all;
}

void declare_limit(Arguments& arguments, Limit& limit) {
  arguments.add(std::string(limit.flag), limit.value, fmt::format("the most {}", limit.what), 1,
                limit.ceiling, "Limits");
}

void declare_budget(Arguments& arguments, CheckOptions& options) {
  arguments.add("--budget", options.budget,
                "the most calls that the search through choices may examine", 1);
}

CheckResult Input::check(const CheckOptions& options) const {
  return spec ? streamproof::check(spec->instantiate(heading.settings), options)
              : streamproof::check(schedule, limits);
}

std::shared_ptr<const Schedule> Input::resolve(const spec::Chooser& chooser) const {
  if (!spec) return schedule;
  return std::make_shared<const Schedule>(
      spec::resolve(spec->instantiate(heading.settings), chooser));
}

std::vector<std::string> find_specs(const std::string& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return {path};
  std::vector<std::string> found;
  std::set<std::string> recordings;
  fs::recursive_directory_iterator entry(path, fs::directory_options::follow_directory_symlink,
                                         error);
  for (; !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    std::error_code unreadable;  // reading the file will say why
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_directory(unreadable)) {
      const std::string target = fs::canonical(entry->path(), unreadable) / "";
      const std::string here = fs::canonical(entry->path().parent_path(), unreadable) / "";
      if (here.starts_with(target)) entry.disable_recursion_pending();  // a link back up
      if (traces::is_recording(entry->path())) recordings.insert(entry->path());
    } else if (spec::is_named_like_spec(entry->path())) {
      found.push_back(entry->path());
    }
  }
  if (error) throw InputError({path}, "cannot search this folder: " + error.message());
  for (const std::string& recording : recordings) {
    print_note(fmt::format("note: {} is a recording, and is judged only if it is named\n",
                           report::printable(recording)));
  }
  if (found.empty())
    throw NoSpecs({path}, "this folder holds no specs",
                  "specs are files that end in .yaml or .yml");
  std::sort(found.begin(), found.end());
  return found;
}

spec::Settings settings_for(const spec::Spec& spec, const spec::Settings& settings) {
  spec::Settings own = settings;
  std::erase_if(own, [&](const spec::Setting& setting) { return !spec.has_setting(setting.name); });
  return own;
}

void require_known(const spec::Settings& settings, const std::vector<spec::Spec>& specs) {
  for (const spec::Setting& setting : settings) {
    if (specs.empty()) throw InputError({}, "--set applies to specs, and no input is one");
    const auto knows = [&](const spec::Spec& spec) { return spec.has_setting(setting.name); };
    if (std::any_of(specs.begin(), specs.end(), knows)) continue;
    if (specs.size() == 1)
      specs[0].instantiate({setting});  // throws an error that points at its params
    std::vector<std::string> known;
    for (const spec::Spec& spec : specs) {
      for (std::string& name : spec.setting_names()) known.push_back(std::move(name));
    }
    throw InputError(
        {}, fmt::format("--set names `{}`, which is a param of none of the specs", setting.name),
        did_you_mean(setting.name, known));
  }
}

std::vector<Input> load_inputs(const std::vector<std::string>& paths, const InputOptions& options) {
  const spec::Settings settings = options.settings();
  std::vector<Input> inputs;
  std::vector<spec::Spec> specs;
  for (const std::string& path : paths) {
    if (const Reader* reader = reader_for(path)) {
      // Read first: g++ 12 destroys a nested aggregate twice if a later initialiser throws.
      auto schedule = std::make_shared<const Schedule>(reader->read(path, options.limits));
      inputs.push_back({{path}, std::nullopt, std::move(schedule), options.limits});
      continue;
    }
    for (const std::string& file : find_specs(path)) {
      const spec::Spec& spec = specs.emplace_back(spec::Spec::load(file, options.limits));
      for (spec::Settings& combination : spec.combinations(settings_for(spec, settings))) {
        inputs.push_back({{file, std::move(combination)}, spec, nullptr, options.limits});
      }
    }
  }
  require_known(settings, specs);
  return inputs;
}

}  // namespace streamproof::cli
