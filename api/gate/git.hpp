// Reads files as they were at a commit. git runs with no shell, and changes nothing.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace streamproof::api {

// A file or a folder of a work tree, at a commit. Every failure is an InputError.
class GitPath {
 public:
  struct File {
    std::string name;  // within the folder; empty where the path is this file
    std::string object;
    std::uint64_t bytes = 0;
  };

  // The repository is the one that holds `path`, which need not exist any more.
  GitPath(const std::string& ref, const std::string& path);

  // None if the commit lacks the path. A symbolic link stands for the file that it names there.
  std::vector<File> files() const;
  std::string read(const File& file) const;

  // From where each file of the work tree is to where it was, for all that git takes for renamed.
  // The paths are absolute. git sees only the files that it tracks.
  std::map<std::filesystem::path, std::filesystem::path> renames() const;

  const std::filesystem::path& top() const { return top_; }  // of the work tree
  const std::string& commit() const { return commit_; }
  std::string git(std::vector<std::string> arguments, const std::string& failure) const;

 private:
  struct TreeEntry {
    std::filesystem::path path;  // from `folder_`
    File file;
    bool link = false;
  };

  std::vector<TreeEntry> list(const std::filesystem::path& path) const;

  std::string path_;
  std::filesystem::path top_;
  std::filesystem::path folder_;  // the nearest one that exists
  std::filesystem::path rest_;
  std::string commit_;
};

}  // namespace streamproof::api
