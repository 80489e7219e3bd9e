#include "cli/guide.hpp"

#include <stdexcept>
#include <string>

#include <fmt/core.h>

namespace streamproof::cli {
namespace {

// Gives what stands before `mark`, and leaves what follows it.
std::string_view take_until(std::string_view& text, std::string_view mark) {
  const std::size_t at = text.find(mark);
  if (at == std::string_view::npos) throw std::logic_error("a guide lacks one of its parts");
  const std::string_view before = text.substr(0, at);
  text.remove_prefix(at + mark.size());
  return before;
}

}  // namespace

std::string_view starter_spec() {
  return content_of(guide_files(), "starter.yaml");
}

KindGuide guide_to(FindingKind kind) {
  std::string_view text = content_of(guide_files(), fmt::format("kinds/{}.txt", to_string(kind)));
  KindGuide guide;
  guide.summary = take_until(text, "\n\n");
  guide.prose = take_until(text, "--- bad\n");
  guide.bad = take_until(text, "--- good\n");
  guide.good = text;
  return guide;
}

}  // namespace streamproof::cli
