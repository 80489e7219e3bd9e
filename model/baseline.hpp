// Findings that a team knows of and has accepted for now.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/occurrence.hpp"

namespace streamproof {

using BaselineSettings = std::map<std::string, std::string>;

struct BaselineEntry {
  std::string fingerprint;
  std::uint64_t count = 1;  // how many findings of one result may share it
  std::string input;        // where it was seen; empty for anywhere
  std::string reason;
  std::string kind;
  std::string summary;                       // only for the reader
  std::optional<BaselineSettings> settings;  // none for any
  // With these, it excuses them alone, and the fingerprint only names the entry.
  std::vector<OccurrenceKey> occurrences;

  bool operator==(const BaselineEntry&) const = default;
};

using Baseline = std::vector<BaselineEntry>;

}  // namespace streamproof
