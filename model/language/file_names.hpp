#pragma once

#include <filesystem>

#include "support/text.hpp"

namespace streamproof::spec {

// Whether a search of its folder takes the file for a spec.
inline bool is_named_like_spec(const std::filesystem::path& file) {
  const std::string extension = lower_case(file.extension().string());
  return extension == ".yaml" || extension == ".yml";
}

}  // namespace streamproof::spec
