// One input as the files of several ranks, in a folder that is removed with this object.
#pragma once

#include <string>
#include <string_view>

namespace streamproof::fuzz {

class JobFolder {
 public:
  static constexpr std::string_view kNextRank = "\n====\n";

  // The files are `rank-0` and so on, with this extension.
  JobFolder(std::string_view input, std::string_view extension);
  JobFolder(const JobFolder&) = delete;
  JobFolder& operator=(const JobFolder&) = delete;
  ~JobFolder();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace streamproof::fuzz
