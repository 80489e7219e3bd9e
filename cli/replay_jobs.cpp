#include "cli/replay_jobs.hpp"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "checker/check/causes.hpp"
#include "traces/counterexample/file.hpp"

namespace streamproof::cli {
namespace {

// An input with its errors, one for each cause.
struct ReplayInput {
  Input input;
  spec::Settings settings;  // that its findings were made with
  std::vector<Finding> findings;
  bool incomplete = false;
};

// In a folder that has one, every .json file must be one: a damaged file is not passed over.
std::vector<std::string> find_counterexamples(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) {
    if (traces::is_counterexample(path)) return {path};
    return {};
  }
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    if (entry.path().extension() == ".json") files.push_back(entry.path().string());
  }
  if (std::none_of(files.begin(), files.end(), traces::is_counterexample)) return {};
  std::sort(files.begin(), files.end());
  return files;
}

ReplayInput accuse(const Input& input, const CheckOptions& options) {
  const CheckResult checked = input.check(options);
  return {input, input.heading.settings, first_error_of_each_cause(checked.findings),
          checked.verdict == Verdict::Incomplete};
}

class JobLoader {
 public:
  explicit JobLoader(const ReplayInputs& inputs)
      : inputs_(inputs),
        settings_(inputs.options.settings()),
        against_settings_(InputOptions{inputs.against_sets}.settings()) {}

  std::vector<ReplayJob> load() {
    if (!inputs_.against.empty()) load_against();
    for (const std::string& path : inputs_.paths) load_input(path);
    require_known(settings_, specs_);
    for (const ReplayInput& replay_input : replay_inputs_) add_jobs(replay_input);
    return std::move(jobs_);
  }

 private:
  std::vector<Input> load_unset(const std::string& path) const {
    return load_inputs({path}, {{}, inputs_.options.limits});
  }

  void load_against() {
    const std::vector<Input> inputs = load_unset(inputs_.against);
    if (inputs.front().heading.input != inputs.back().heading.input) {
      throw InputError({inputs_.against}, "--against takes one spec, and this folder has several");
    }
    against_ = inputs.front();
    if (against_->spec) specs_.push_back(*against_->spec);
  }

  void load_input(const std::string& path) {
    const std::vector<std::string> files = find_counterexamples(path);
    for (const std::string& file : files) {
      const Counterexample read = traces::read_counterexample(file, inputs_.options.limits);
      replay_inputs_.push_back({{{file}}, read.settings, {read.finding}});
    }
    if (!files.empty()) return;
    std::string previous;
    for (Input& input : load_unset(path)) {
      if (!input.spec) {
        replay_inputs_.push_back(accuse(input, inputs_.check));
      } else if (std::exchange(previous, input.heading.input) != input.heading.input) {
        specs_.push_back(*input.spec);
        for (auto& settings : input.spec->combinations(settings_for(specs_.back(), settings_))) {
          input.heading.settings = std::move(settings);
          replay_inputs_.push_back(accuse(input, inputs_.check));
        }
      }
    }
  }

  // Where its sweep leaves a name open, the other spec takes the value that the finding had.
  std::vector<Input> counterparts(const ReplayInput& replay_input) const {
    Input other = against_.value_or(replay_input.input);
    if (!other.spec) {
      if (against_settings_.empty()) return {other};
      throw InputError({}, "--against-set needs a spec", "name one with --against");
    }
    const spec::Spec spec = *other.spec;
    require_known(against_settings_, {spec});
    spec::Settings pinned = against_settings_;
    const auto pin = [&](const spec::Setting& setting) {
      const auto same = [&](const spec::Setting& given) { return given.name == setting.name; };
      if (std::none_of(pinned.begin(), pinned.end(), same)) pinned.push_back(setting);
    };
    const spec::Settings shared = settings_for(spec, settings_);
    std::for_each(shared.rbegin(), shared.rend(), pin);
    const spec::Settings swept = spec.combinations(pinned).front();
    for (const spec::Setting& open : swept) {
      for (const spec::Setting& had : replay_input.settings) {
        if (had.name == open.name) pin(had);
      }
    }
    std::vector<Input> others;
    for (spec::Settings& settings : spec.combinations(pinned)) {
      other.heading.settings = std::move(settings);
      others.push_back(other);
    }
    return others;
  }

  void add_job(const ReplayInput& replay_input, const std::optional<Input>& other) {
    ReplayJob& job =
        jobs_.emplace_back(ReplayJob{{replay_input.input.heading}, replay_input.incomplete});
    if (other) {
      job.result.against = other->heading;
      job.result.against_is_safe = other->check(inputs_.check).verdict == Verdict::Safe;
    }
    for (const Finding& finding : replay_input.findings) {
      job.result.replays.push_back(
          {finding,
           {other ? replay::carry_over(finding, other->resolve(replay::reuse_choices(finding.run)))
                  : replay::forcing_of(finding)}});
    }
    if (!replay_input.findings.empty()) return;
    const auto run = other.value_or(replay_input.input).resolve();
    job.result.replays.push_back({std::nullopt, {{replay::Forcing::Aim::Nothing, run}}});
  }

  void add_jobs(const ReplayInput& replay_input) {
    if (!against_ && against_settings_.empty()) return add_job(replay_input, std::nullopt);
    for (const Input& other : counterparts(replay_input)) add_job(replay_input, other);
  }

  const ReplayInputs& inputs_;
  spec::Settings settings_;
  spec::Settings against_settings_;
  std::optional<Input> against_;
  std::vector<spec::Spec> specs_;  // all that `--set` applies to
  std::vector<ReplayInput> replay_inputs_;
  std::vector<ReplayJob> jobs_;
};

}  // namespace

std::vector<ReplayJob> load_replay_jobs(const ReplayInputs& inputs) {
  return JobLoader(inputs).load();
}

}  // namespace streamproof::cli
