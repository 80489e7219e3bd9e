// Runs the built program as a user would.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "support/subprocess.hpp"

namespace streamproof::testing {

// A folder that is removed with this object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::filesystem::path& path() const { return path_; }
  std::string write(const std::string& name, std::string_view content) const;  // gives its path
  std::string read(const std::string& name) const;

 private:
  std::filesystem::path path_;
};

std::string program_path();
std::string source_path(const std::string& relative = ".");

// Both run in `folder`, which is the source tree unless given.
SubprocessResult run_command(const std::vector<std::string>& words,
                             const std::string& folder = source_path());
SubprocessResult run_streamproof(std::vector<std::string> arguments,
                                 const std::string& folder = source_path());

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace streamproof::testing
