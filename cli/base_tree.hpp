// A commit of the current repository, checked out in a temporary folder, to run a command in.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "support/cleanup.hpp"

namespace streamproof::cli {

// Nothing is written to the repository. It changes the environment of the process.
class BaseTree {
 public:
  explicit BaseTree(const std::string& ref);

  std::filesystem::path scratch() const { return folder_.path(); }  // for more temporary files
  bool is_in_work_tree(const std::filesystem::path& path) const;
  bool lacks(const std::filesystem::path& file) const;  // which the work tree has

  // Goes to the counterpart of the current folder, and gives the command to run there. In it and in
  // the environment, the paths of the work tree become those of this one.
  std::vector<std::string> enter(std::vector<std::string> command) const;
  void leave() const;

 private:
  std::filesystem::path counterpart(const std::filesystem::path& path) const;
  std::string with_own_paths(std::string text) const;

  TemporaryFolder folder_;
  std::filesystem::path start_;  // the current folder, in the work tree
  std::filesystem::path work_tree_;
  std::filesystem::path top_;
};

}  // namespace streamproof::cli
