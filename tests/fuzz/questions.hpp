// What the commands would go on to do with an input that was read, on a small budget. A malformed
// schedule that crashes the checker or a report is a fault of its reader.
#pragma once

#include <memory>

#include "model/counterexample.hpp"
#include "model/hung_job.hpp"
#include "model/language/instance.hpp"

namespace streamproof::fuzz {

void ask_about(const spec::Instance& instance);
void ask_about(const std::shared_ptr<const Schedule>& schedule, const Limits& limits);
void ask_about(const Counterexample& counterexample, const Limits& limits);
void ask_about(const HungJob& job);

}  // namespace streamproof::fuzz
