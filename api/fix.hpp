#pragma once

#include "api/streamproof.hpp"

namespace streamproof::api {

// For one input, with all the combinations of its sweep. Throws an InputError if no change to it
// can be checked.
std::unique_ptr<fix::Editor> editor_for(std::span<const Input> sweep);

}  // namespace streamproof::api
