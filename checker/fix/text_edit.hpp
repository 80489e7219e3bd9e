// Whole lines put into a text, or in place of others.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace streamproof::fix {

struct TextEdit {
  std::uint32_t kept = 0;  // how many lines of the old text lie before it
  std::uint32_t removed = 0;
  std::vector<std::string> added;  // in UTF-8, without line endings
};

// Whether `patch` sees the same lines: not in UTF-16, nor where a lone carriage return ends one.
bool is_patchable(std::string_view file);

// Applies text edits, which must be in order, to a file's bytes. New lines get the file's encoding
// and the ending of the line before them, and every other byte stays as it is.
std::string apply_text_edits(std::string_view file, const std::vector<TextEdit>& text_edits);

}  // namespace streamproof::fix
