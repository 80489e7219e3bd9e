#include <map>
#include <set>

#include <fmt/core.h>

#include "cli/outputs.hpp"
#include "cli/ratio.hpp"
#include "cli/revisions.hpp"
#include "model/language/defaults.hpp"
#include "report/ci/reviewer.hpp"
#include "report/gate_report.hpp"
#include "report/timeline/page_builder.hpp"

namespace streamproof::cli {
namespace {

struct GateArguments {
  std::vector<std::string> paths;
  std::vector<std::string> base;  // a list, so that an empty ref differs from none
  std::string max_slowdown = "5%";
  bool timing_only = false;
  Outputs outputs;
  InputOptions input;
  CheckOptions check;
};

std::vector<Input> combinations_of(const Input& whole, const spec::Settings& pinned) {
  if (!whole.spec) return {whole};
  std::vector<Input> combinations;
  for (const spec::Settings& settings :
       whole.spec->combinations(settings_for(*whole.spec, pinned))) {
    combinations.emplace_back(whole).heading.settings = settings;
  }
  return combinations;
}

// The value that a combination runs with, for each name that either side sweeps. Where neither
// sweeps a name, another default is part of the change, and what `--set` pins is the same on both.
using SweepKey = std::map<std::string, std::string>;

void fill_in(SweepKey& key, const spec::Settings& values) {
  for (const spec::Setting& setting : values) {
    const auto place = key.find(setting.name);
    if (place != key.end()) place->second = setting.value;
  }
}

spec::Settings defaults_beside(const Input& combination) {
  try {
    return spec::defaults_of(combination.spec->instantiate(combination.heading.settings));
  } catch (const InputError&) {
    return {};  // its check says why, unless the change deletes it
  }
}

// A side that lacks a param stands for the default that the other gives it.
SweepKey usual_key(const Input& before, const Input& after, const spec::Settings& pinned) {
  SweepKey key;
  for (const Input* side : {&before, &after}) {
    for (const spec::Setting& setting : side->heading.settings) key.try_emplace(setting.name);
  }
  for (const spec::Setting& setting : pinned) key.erase(setting.name);
  if (key.empty()) return key;
  for (const Input* side : {&before, &after}) fill_in(key, defaults_beside(*side));
  return key;
}

SweepKey key_of(const Input& combination, SweepKey usual) {
  if (usual.empty()) return usual;
  fill_in(usual, defaults_beside(combination));
  fill_in(usual, combination.heading.settings);
  return usual;
}

// What makes the old spec run with these values. It cannot take another value for a name it lacks.
spec::Settings old_settings(const Input& old, const SweepKey& key, const SweepKey& usual,
                            const spec::Settings& pinned) {
  spec::Settings settings = settings_for(*old.spec, pinned);
  for (const auto& [name, value] : key) {
    if (old.spec->has_setting(name) || value != usual.at(name)) settings.push_back({name, value});
  }
  return settings;
}

Revision revision_of(const Input& input, const CheckOptions& options) {
  return measure_revision(input.check(options), input.resolve(), input.limits);
}

// Adding a sweep must not hide a slowdown, so the old spec is run with the new values if it can be.
std::optional<Revision> revision_with(Input old, const spec::Settings& settings,
                                      const CheckOptions& options) {
  old.heading.settings = settings;
  try {
    return revision_of(old, options);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

void judge_pair(const Input& before, const Input& after, const GateArguments& arguments,
                report::GateReport& report) {
  const spec::Settings pinned = arguments.input.settings();
  const std::vector<Input> old_sweep = combinations_of(before, pinned);
  const std::vector<Input> new_sweep = combinations_of(after, pinned);
  const SweepKey usual = usual_key(old_sweep.front(), new_sweep.front(), pinned);
  std::map<SweepKey, const Input*> old;
  for (const Input& input : old_sweep) old.try_emplace(key_of(input, usual), &input);

  std::set<SweepKey> kept;
  for (const Input& input : new_sweep) {
    const SweepKey& key = *kept.insert(key_of(input, usual)).first;
    report::GateEntry entry{input.heading, before.heading.input};
    entry.new_combination = !old.contains(key);
    entry.edited = after.spec && after.spec->text() != before.spec->text();
    std::optional<Revision> partner =
        entry.new_combination
            ? revision_with(before, old_settings(before, key, usual, pinned), arguments.check)
            : revision_of(*old.at(key), arguments.check);
    entry.judgement = judge(std::move(partner), revision_of(input, arguments.check), report.options,
                            entry.new_combination ? Precedent::None : Precedent::Counts);
    report.entries.push_back(std::move(entry));
  }
  for (const auto& [key, input] : old) {
    if (kept.contains(key)) continue;
    report.deleted.push_back({before.heading.input, old_settings(before, key, usual, pinned)});
  }
}

void judge_new_input(const Input& added, bool beside_deleted, const GateArguments& arguments,
                     report::GateReport& report) {
  for (const Input& input : combinations_of(added, arguments.input.settings())) {
    report::GateEntry entry{input.heading};
    entry.maybe_renamed = beside_deleted && added.spec;
    entry.judgement = judge(std::nullopt, revision_of(input, arguments.check), report.options);
    report.entries.push_back(std::move(entry));
  }
}

PairedInputs gate_inputs(const GateArguments& arguments) {
  const std::vector<std::string>& paths = arguments.paths;
  if (arguments.base.empty() && paths.size() != 2) {
    throw InputError({}, fmt::format("gate compares two inputs, and was given {}", paths.size()),
                     "write `gate OLD NEW`, or `gate --base GIT_REF PATH...`");
  }
  if (arguments.base.size() > 1) throw InputError({}, "--base takes one commit");
  const Limits& limits = arguments.input.limits;
  PairedInputs inputs = arguments.base.empty() ? pair_paths(paths[0], paths[1], limits)
                                               : pair_with_commit(arguments.base[0], paths, limits);
  std::vector<spec::Spec> specs;
  for (const InputPair& pair : inputs.pairs) {
    if (pair.before && pair.before->spec) specs.push_back(*pair.before->spec);
    if (pair.after.spec) specs.push_back(*pair.after.spec);
  }
  if (!inputs.pairs.empty()) require_known(arguments.input.settings(), specs);
  return inputs;
}

std::string gate_in_format(const report::GateReport& report, const Output& output) {
  if (const ReviewWriter writer = review_writer(output.format())) {
    report::Reviewer reviewer("gate", STREAMPROOF_VERSION);
    reviewer.add_gate(report);
    return writer(reviewer.review());
  }
  if (const auto medium = report::picture::medium_of(output.format())) {
    report::picture::PageBuilder page_builder(*medium, "gate");
    page_builder.add_gate(report);
    return page_builder.write();
  }
  if (output.format() == "json") return report::gate_json(report);
  if (output.format() == "markdown") return report::gate_markdown(report);
  return report::gate_text(report, output.style());
}

ExitCode run_gate(const GateArguments& arguments, std::vector<Output>& outputs) {
  report::GateReport report{{parse_ratio("--max-slowdown", arguments.max_slowdown),
                             arguments.timing_only, arguments.input.limits}};
  const PairedInputs inputs = gate_inputs(arguments);
  for (const std::string& input : inputs.deleted) report.deleted.push_back({input});
  for (const InputPair& pair : inputs.pairs) {
    if (pair.before) {
      judge_pair(*pair.before, pair.after, arguments, report);
    } else {
      judge_new_input(pair.after, !inputs.deleted.empty(), arguments, report);
    }
  }
  for (Output& output : outputs) output.write(gate_in_format(report, output));
  switch (report.outcome()) {
    case GateOutcome::Pass: return ExitCode::Fine;
    case GateOutcome::Incomplete: return ExitCode::NoAnswer;
    default: return ExitCode::Found;
  }
}

Action declare_gate(Arguments& arguments) {
  const auto values = std::make_shared<GateArguments>();
  arguments.add("PATH", values->paths, "OLD and NEW; with --base, the paths to judge");
  arguments.add("--base", values->base, "take OLD from this git commit, branch or tag");
  arguments.add("--max-slowdown", values->max_slowdown, "how much longer the step may take");
  arguments.add("--timing-only", values->timing_only,
                "let profiler traces pass, though races cannot be checked in them");
  values->outputs.declare(arguments, {"text", "json", "markdown", "html", "svg"});
  declare_budget(arguments, values->check);
  values->input.declare(arguments);
  return [values] {
    return values->outputs.run("gate", [&](auto& outputs) { return run_gate(*values, outputs); });
  };
}

const Registration kGate({"gate", "Judge a change: new findings, step time and overlap",
                          "streamproof gate --base origin/main specs --format markdown",
                          declare_gate});

}  // namespace
}  // namespace streamproof::cli
