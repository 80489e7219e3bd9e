// Turns INPUT arguments into things to judge. The content tells what each is.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "checker/check/check.hpp"
#include "cli/command.hpp"
#include "model/language/resolve.hpp"
#include "model/language/spec.hpp"
#include "report/heading.hpp"

namespace streamproof::cli {

struct InputOptions {
  std::vector<std::string> sets;
  Limits limits;

  void declare(Arguments& arguments);  // `--set` and the limits
  spec::Settings settings() const;
};

void declare_limit(Arguments& arguments, Limit& limit);
void declare_budget(Arguments& arguments, CheckOptions& options);

// One combination of a spec's sweep, or a schedule that was read from other files.
struct Input {
  report::Heading heading;
  std::optional<spec::Spec> spec;  // one of these two is set
  std::shared_ptr<const Schedule> schedule;
  Limits limits;

  CheckResult check(const CheckOptions& options = {}) const;
  std::shared_ptr<const Schedule> resolve(const spec::Chooser& chooser = {}) const;
};

struct NoSpecs : InputError {
  using InputError::InputError;
};

// Folders are searched for .yaml and .yml files, in order of their paths. One without any throws
// NoSpecs.
std::vector<std::string> find_specs(const std::string& path);

// Of the settings, those that this spec has. `require_known` refuses one that no spec has.
spec::Settings settings_for(const spec::Spec& spec, const spec::Settings& settings);
void require_known(const spec::Settings& settings, const std::vector<spec::Spec>& specs);

std::vector<Input> load_inputs(const std::vector<std::string>& paths, const InputOptions& options);

}  // namespace streamproof::cli
