#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace streamproof {

// "did you mean `x`?" for the nearest of `known`, or nothing where none is near.
std::string did_you_mean(std::string_view wrong, const std::vector<std::string>& known);

}  // namespace streamproof
