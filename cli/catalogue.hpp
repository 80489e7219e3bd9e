// The specs of specs/, which the program carries, by name.
#pragma once

#include <string>
#include <string_view>

#include "support/embedded.hpp"

namespace streamproof::cli {

// Takes a spec's name or its path, or `zero2` or `zero3`. Throws an InputError for any other.
const EmbeddedFile& catalogue_spec(std::string_view name);

// A line for each spec, with what it is expected to show.
std::string catalogue_listing();

}  // namespace streamproof::cli
