// Runs an instance to one Schedule, with a caller's answer to each choice.
#pragma once

#include <functional>

#include "model/language/vm/interpreter.hpp"

namespace streamproof::spec {

// Gives the outcome of a rank's `index`-th choice. A shared choice is asked only of the lowest rank
// that makes it. A query whose answer is already known is not asked.
using Chooser = std::function<std::uint32_t(RankId rank, std::size_t index, const Question&)>;

// Without a chooser, every choice takes its first outcome.
Schedule resolve(const Instance& instance, const Chooser& chooser = {});

// Throws the InputError for a shared choice with more outcomes on one rank than on another.
[[noreturn]] void refuse_unequal_choice(const Instance& instance, StatementId statement);

}  // namespace streamproof::spec
