// Whole files in and out. Every failure is an InputError with the system's reason.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "support/limits.hpp"

namespace streamproof {

// Works on pipes too, and stops reading once past `size`.
std::string read_file(const std::string& path, const Limit& size);

// The file appears whole or not at all. An existing one keeps its mode, a symbolic link is
// followed, and a target that is no regular file, such as /dev/stdout, is written directly.
void write_file(const std::string& path, std::string_view content);

// One spelling for each file, from whatever folder it is named. It need not exist.
std::filesystem::path canonical_path(const std::string& path);

// All of `content` is added, or none of it.
void append_file(const std::string& path, std::string_view content);

}  // namespace streamproof
