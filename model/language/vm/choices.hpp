// The second half of `choose`, `shuffled` and `query`: what happens when the answer comes.
#pragma once

#include "model/language/vm/vm.hpp"

namespace streamproof::spec {

void answer_question(Vm& vm, std::uint32_t outcome);
void answer_query(Interpreter::State& state, bool ready);  // and writes nothing to the Program

// Work and synchronisation cannot stand inside a batch.
[[noreturn]] void fail_inside_batch(std::string_view name);

}  // namespace streamproof::spec
