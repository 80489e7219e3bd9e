// Schedules for tests, from a few lines of the real language.
#pragma once

#include <memory>
#include <string_view>

#include "model/language/resolve.hpp"
#include "model/language/spec.hpp"
#include "model/schedule/verifier.hpp"

namespace streamproof::testing {

inline spec::Instance instance_of(std::string_view yaml, const spec::Settings& settings = {}) {
  return spec::Spec::parse(yaml, "test.yaml").instantiate(settings);
}

inline std::shared_ptr<const Schedule> schedule_of(std::string_view yaml,
                                                   const spec::Settings& settings = {}) {
  auto schedule = std::make_shared<const Schedule>(spec::resolve(instance_of(yaml, settings)));
  verify(*schedule);
  return schedule;
}

}  // namespace streamproof::testing
