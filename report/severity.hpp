// How grave a finding or a verdict is, in words and in colour.
#pragma once

#include <string>
#include <string_view>

#include "checker/check/check.hpp"
#include "report/text/style.hpp"

namespace streamproof::report {

constexpr std::string_view severity_of(FindingKind kind) {
  return is_error(kind) ? "error" : "warning";
}

// `error[write-after-read]`
inline std::string finding_label(FindingKind kind, const Style& style) {
  const std::string label =
      std::string(severity_of(kind)) + '[' + std::string(to_string(kind)) + ']';
  return style(is_error(kind) ? Tone::Error : Tone::Warning, label);
}

inline std::string verdict_label(Verdict verdict, const Style& style) {
  const Tone tone = verdict == Verdict::Safe     ? Tone::Good
                    : verdict == Verdict::Unsafe ? Tone::Error
                                                 : Tone::Warning;
  return style(tone, to_string(verdict));
}

}  // namespace streamproof::report
