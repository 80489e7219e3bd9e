// Changes an input a whole value, word or line at a time, so that most results still parse.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fuzz/targets.hpp"

namespace streamproof::fuzz {

// Makes one change, which may bring in a word of the dictionary or a piece of the donor. Returns
// false if it found nothing to change.
bool mutate(std::string& input, std::string_view donor, Syntax syntax,
            const std::vector<std::string>& dictionary, unsigned seed);

// Gives a counterexample its right checksum, without which the reader looks no further.
void seal(std::string& counterexample);

}  // namespace streamproof::fuzz
