// The texts of cli/guide/, which the program carries.
#pragma once

#include <string_view>

#include "model/finding_kind.hpp"
#include "support/embedded.hpp"

namespace streamproof::cli {

// Made by the build.
EmbeddedFiles guide_files();
EmbeddedFiles catalogue_files();

std::string_view starter_spec();

struct KindGuide {
  std::string_view summary;  // one line, with no end
  std::string_view prose;
  std::string_view bad;  // a spec, or a Python script where only a recording can show the kind
  std::string_view good;
};

KindGuide guide_to(FindingKind kind);

}  // namespace streamproof::cli
