// What an annotation can be about: each kind of finding, and the other things that a CI must show.
#pragma once

#include <span>
#include <string_view>

namespace streamproof::report {

struct CiRule {
  std::string_view id;
  std::string_view level;  // the usual one, as SARIF spells it
  std::string_view title;
  std::string_view description;
  std::string_view help;
};

std::span<const CiRule> ci_rules();

}  // namespace streamproof::report
