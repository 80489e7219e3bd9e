#include "fuzz/job_folder.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include <fmt/core.h>

namespace streamproof::fuzz {

JobFolder::JobFolder(std::string_view input, std::string_view extension)
    : path_(std::filesystem::temp_directory_path() / "streamproof-fuzz-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
  for (int rank = 0; !input.empty(); ++rank) {
    const std::string_view content = input.substr(0, input.find(kNextRank));
    input.remove_prefix(std::min(content.size() + kNextRank.size(), input.size()));
    std::ofstream file(fmt::format("{}/rank-{}{}", path_, rank, extension), std::ios::binary);
    if (!(file << content << std::flush)) throw std::runtime_error("cannot write in " + path_);
  }
}

JobFolder::~JobFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace streamproof::fuzz
