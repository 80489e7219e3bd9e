// What became of an old spec's params, and which of them are sizes.
#pragma once

#include <map>
#include <string>

#include "api/streamproof.hpp"

namespace streamproof::api {

using Values = std::map<std::string, std::string>;

// Of every param, and of `ranks`. None if the spec refuses them.
Values values_of(const Input& input);

Input with_value(Input input, const std::string& name, const std::string& value);

bool is_whole_number(const std::string& value);

// Whether the text of the spec reads the param.
bool is_used(const spec::Spec& spec, const std::string& name);

// From the old name to the new, where a param goes and another is read in its places.
Values renamed_params(const Input& before, const Input& after);

// How much a combination does, where each choice takes its first outcome.
struct Workload {
  std::uint64_t calls = 0;  // kernels, copies and communication, on all ranks
  std::size_t ranks = 0;
  std::vector<std::int64_t> buffers;  // the bytes of each on the first rank

  bool operator==(const Workload&) const = default;
};

// None if the spec refuses its values.
std::optional<Workload> workload_of(const Input& input);

}  // namespace streamproof::api
