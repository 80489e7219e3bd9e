// The texts of guide/ and the specs of the catalogue, which the program carries.
#pragma once

#include <string>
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

// Takes a spec's name or its path, or `zero2` or `zero3`. Throws an InputError for any other.
const EmbeddedFile& catalogue_spec(std::string_view name);

// A line for each spec, with what it is expected to show.
std::string catalogue_listing();

}  // namespace streamproof::cli
