#include "api/gate/revisions.hpp"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <map>
#include <set>

#include <fmt/core.h>

#include "api/gate/git.hpp"
#include "model/language/file_names.hpp"
#include "support/cleanup.hpp"
#include "support/files.hpp"

namespace streamproof::api {
namespace {

namespace fs = std::filesystem;

// An old input is only read if it may have a partner.
struct RevisionInput {
  std::string label;
  fs::path place;  // where it is or was
  std::function<Input()> load;
};

// By their paths within a folder. A path that is one input has the empty name.
using RevisionInputs = std::map<std::string, RevisionInput>;

RevisionInputs inputs_at(const std::string& path, const Options& options) {
  RevisionInputs inputs;
  for (const Input& input : load_whole(path, options)) {
    const std::string label = input.heading.input;
    const fs::path name = (fs::path(label) / "")
                              .lexically_normal()
                              .lexically_relative((fs::path(path) / "").lexically_normal());
    inputs.try_emplace(name == "." ? "" : name.parent_path().string(),
                       RevisionInput{label, label, [input] { return input; }});
  }
  return inputs;
}

std::string_view kind_of_input(const Input& input) {
  if (input.spec) return "a spec";
  switch (input.schedule->origin) {
    case Schedule::Origin::Spec: return "a counterexample";
    case Schedule::Origin::Recording: return "a recording";
    case Schedule::Origin::Profile: return "a profiler trace";
    case Schedule::Origin::Dump: break;
  }
  throw InputError({input.heading.input}, "a Flight Recorder dump holds no run to compare",
                   "`streamproof diagnose` reads these");
}

// Inputs on their way to being paired.
struct Pairing {
  struct Partners {
    std::optional<RevisionInput> before;
    RevisionInput after;
  };

  std::vector<Partners> pairs;
  std::vector<RevisionInput> left;  // the old inputs that have no partner
};

// Pairs the specs that are left over, where just one on each side has a key. An empty key is none.
void pair_by(Pairing& pairing, const std::function<std::string(const RevisionInput&)>& key_of) {
  std::map<std::string, std::vector<Pairing::Partners*>> seekers;
  for (Pairing::Partners& pair : pairing.pairs) {
    if (!pair.before && pair.after.load().spec) seekers[key_of(pair.after)].push_back(&pair);
  }
  if (seekers.empty()) return;
  std::vector<std::string> keys;
  std::map<std::string, std::size_t> holders;
  for (const RevisionInput& old : pairing.left) {
    ++holders[keys.emplace_back(spec::is_named_like_spec(old.place) ? key_of(old) : "")];
  }
  std::vector<RevisionInput> left;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (!keys[i].empty() && holders[keys[i]] == 1 && seekers[keys[i]].size() == 1) {
      seekers[keys[i]].front()->before = pairing.left[i];
    } else {
      left.push_back(pairing.left[i]);
    }
  }
  pairing.left = std::move(left);
}

Pairing pair_by_file_name(RevisionInputs before, const RevisionInputs& after) {
  Pairing pairing;
  for (const auto& [name, input] : after) {
    pairing.pairs.push_back({std::nullopt, input});
    if (const auto old = before.extract(name)) pairing.pairs.back().before = old.mapped();
  }
  for (const auto& [name, input] : before) pairing.left.push_back(input);
  pair_by(pairing, [](const RevisionInput& input) { return input.place.filename().string(); });
  return pairing;
}

void pair_by_stem_or_name(Pairing& pairing) {
  pair_by(pairing, [](const RevisionInput& input) { return input.place.stem().string(); });
  pair_by(pairing, [](const RevisionInput& input) {
    try {
      return input.load().spec->name();
    } catch (const InputError&) {
      return std::string();  // deleting a broken spec is no error
    }
  });
}

PairedInputs load_pairs(const Pairing& pairing) {
  PairedInputs paired;
  for (const Pairing::Partners& pair : pairing.pairs) {
    InputPair loaded{std::nullopt, pair.after.load()};
    const std::string_view kind = kind_of_input(loaded.after);
    if (pair.before) loaded.before = pair.before->load();
    if (pair.before && kind_of_input(*loaded.before) != kind) {
      throw InputError({pair.after.label},
                       fmt::format("this is {}, and `{}` is {}: they cannot be compared", kind,
                                   loaded.before->heading.input, kind_of_input(*loaded.before)));
    }
    paired.pairs.push_back(std::move(loaded));
  }
  for (const RevisionInput& input : pairing.left) paired.deleted.push_back(input.label);
  return paired;
}

// The readers of recordings and traces take paths, so their old files have to be written out.
Input schedule_at_commit(const GitPath& git, const std::vector<GitPath::File>& files,
                         const std::string& label, const Options& options) {
  const TemporaryFolder checkout;
  const fs::path root = checkout.path() / "old";
  for (const GitPath::File& file : files) {
    if (file.bytes > options.limits.memory_bytes.value) options.limits.memory_bytes.refuse({label});
    const fs::path name = file.name;
    if (std::find(name.begin(), name.end(), "..") != name.end()) continue;  // a forged tree
    const fs::path path = name.empty() ? root : root / name;
    std::error_code ignored;  // writing then fails with the reason
    fs::create_directories(path.parent_path(), ignored);
    write_file(path.string(), git.read(file));
  }
  try {
    Input input = load_whole(root.string(), options).front();
    input.heading.input = label;
    return input;
  } catch (const InputError& error) {
    Location where = error.where();
    if (where.file.starts_with(root.string())) where.file.replace(0, root.string().size(), label);
    throw InputError(where, error.what(), error.help());
  }
}

Input spec_at_commit(const GitPath& git, const GitPath::File& file, const std::string& label,
                     const Options& options) {
  if (file.bytes > options.limits.file_bytes.value) options.limits.file_bytes.refuse({label});
  spec::Spec spec = spec::Spec::parse(git.read(file), label, options.limits);
  return {{label}, std::move(spec), nullptr, options.limits};
}

RevisionInputs inputs_at_commit(const std::string& ref, const std::string& path,
                                const RevisionInputs& now, const Options& options) {
  const GitPath git(ref, path);
  const std::vector<GitPath::File> files = git.files();
  if (!files.empty() && now.contains("") && !now.at("").load().spec) {
    const std::string label = ref + ":" + path;
    return {{"", {label, path, [=, &options] {
                    return schedule_at_commit(git, files, label, options);
                  }}}};
  }
  RevisionInputs inputs;
  for (const GitPath::File& file : files) {
    const std::string place = file.name.empty() ? path : (fs::path(path) / file.name).string();
    if (!file.name.empty() && !now.contains(file.name)) {
      std::error_code ignored;
      // No search for specs would find it.
      if (!spec::is_named_like_spec(place) || fs::exists(place, ignored)) continue;
    }
    const std::string label = ref + ":" + place;
    inputs[file.name] = {label, place,
                         [=, &options] { return spec_at_commit(git, file, label, options); }};
  }
  return inputs;
}

// As git spells it: with the links among its folders followed, but not the file's own.
fs::path real_place(const fs::path& place) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(place, ignored).parent_path(), ignored) /
         place.filename();
}

std::set<fs::path> paired_places(const Pairing& pairing) {
  std::set<fs::path> taken;
  for (const Pairing::Partners& pair : pairing.pairs) {
    if (pair.before) taken.insert(real_place(pair.before->place));
  }
  return taken;
}

// The old file need not lie in a path that was given: a list of changed files has only the new one.
void pair_by_git(Pairing& pairing, const std::string& ref, const std::string& path,
                 const Options& options) {
  const auto seeks = [](const Pairing::Partners& pair) {
    return !pair.before && pair.after.load().spec;
  };
  if (std::none_of(pairing.pairs.begin(), pairing.pairs.end(), seeks)) return;
  const std::map<fs::path, fs::path> sources = GitPath(ref, path).renames();
  const std::set<fs::path> taken = paired_places(pairing);
  for (Pairing::Partners& pair : pairing.pairs) {
    const auto source = sources.find(real_place(pair.after.place));
    if (!seeks(pair) || source == sources.end()) continue;
    if (taken.contains(source->second) || !spec::is_named_like_spec(source->second)) continue;
    std::error_code ignored;
    const RevisionInputs old =
        inputs_at_commit(ref, fs::proximate(source->second, ignored).string(), {}, options);
    if (old.contains("")) pair.before = old.at("");
  }
}

// An old spec that git paired may be left over from this path or from another.
void drop_paired(Pairing& pairing) {
  const std::set<fs::path> taken = paired_places(pairing);
  std::erase_if(pairing.left,
                [&](const RevisionInput& old) { return taken.contains(real_place(old.place)); });
}

// None where the path, or every spec in it, has been deleted.
RevisionInputs surviving_inputs(const std::string& path, const Options& options) {
  std::error_code unknown;
  if (!fs::exists(path, unknown) && !unknown) return {};
  try {
    return inputs_at(path, options);
  } catch (const NoSpecs&) {
    return {};
  }
}

}  // namespace

PairedInputs pair_paths(const std::string& before, const std::string& after,
                        const Options& options) {
  const RevisionInputs old_inputs = inputs_at(before, options);
  const RevisionInputs new_inputs = inputs_at(after, options);
  if (old_inputs.contains("") != new_inputs.contains("")) {
    throw InputError({new_inputs.contains("") ? before : after},
                     "this is a folder of specs, and the other is one input",
                     "give two folders, or two files");
  }
  Pairing pairing = pair_by_file_name(old_inputs, new_inputs);
  pair_by_stem_or_name(pairing);
  return load_pairs(pairing);
}

PairedInputs pair_with_commit(const std::string& ref, const std::vector<std::string>& paths,
                              const Options& options) {
  Pairing all;
  for (const std::string& path : paths) {
    const RevisionInputs now = surviving_inputs(path, options);
    const RevisionInputs then = inputs_at_commit(ref, path, now, options);
    if (now.empty() && then.empty()) {
      throw InputError({path}, fmt::format("there is no such input, here or at `{}`", ref));
    }
    Pairing pairing = pair_by_file_name(then, now);
    pair_by_git(pairing, ref, path, options);
    all.pairs.insert(all.pairs.end(), pairing.pairs.begin(), pairing.pairs.end());
    all.left.insert(all.left.end(), pairing.left.begin(), pairing.left.end());
  }
  drop_paired(all);
  pair_by_stem_or_name(all);
  return load_pairs(all);
}

}  // namespace streamproof::api
