// What the functions of the library share about inputs.
#pragma once

#include "api/streamproof.hpp"

namespace streamproof::api {

struct NoSpecs : InputError {
  using InputError::InputError;
};

// Folders are searched for .yaml and .yml files, in order of their paths. One without any throws
// NoSpecs.
std::vector<std::string> find_specs(const std::string& path, const Options& options);

// One Input for each file. A spec is whole: its sweep is not expanded, and nothing is set.
std::vector<Input> load_whole(const std::string& path, const Options& options);
// With those of the settings that its spec has.
std::vector<Input> combinations_of(const Input& whole, const spec::Settings& settings);

// Of the settings, those that this spec has. `require_known` refuses one that no spec has.
spec::Settings settings_for(const spec::Spec& spec, const spec::Settings& settings);
void require_known(const spec::Settings& settings, const std::vector<spec::Spec>& specs);

void poll(const Options& options);                   // throws Cancelled
CheckOptions check_options(const Options& options);  // which must outlive them
CheckResult check_input(const Input& input, const Options& options);

SimulatedRun simulate_run(const Input& input, const std::vector<Finding>& findings = {});

}  // namespace streamproof::api
