#include "model/language/defaults.hpp"

#include "model/language/spec_data.hpp"

namespace streamproof::spec {

Settings defaults_of(const Instance& instance) {
  Settings defaults{{"ranks", std::to_string(instance.ranks())}};
  for (const Header::ParamEntry& param : instance.data().spec->header.params) {
    defaults.push_back({param.name, spell(param.value)});
  }
  return defaults;
}

}  // namespace streamproof::spec
