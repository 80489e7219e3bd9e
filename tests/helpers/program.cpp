#include "tests/helpers/program.hpp"

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <stdexcept>

namespace streamproof::testing {

Scratch::Scratch() {
  std::string pattern = std::filesystem::temp_directory_path() / "streamproof-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
  path_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Scratch::write(const std::string& name, std::string_view content) const {
  const std::filesystem::path file = path_ / name;
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

std::string Scratch::read(const std::string& name) const {
  std::ifstream file(path_ / name, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + name);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string program_path() {
  return std::filesystem::absolute(STREAMPROOF_PROGRAM);
}

std::string source_path(const std::string& relative) {
  return std::filesystem::path(STREAMPROOF_SOURCE_DIR) / relative;
}

SubprocessResult run_command(const std::vector<std::string>& words, const std::string& folder) {
  return Subprocess(words, {.folder = folder, .capture = true}).wait();
}

SubprocessResult run_streamproof(std::vector<std::string> arguments, const std::string& folder) {
  arguments.insert(arguments.begin(), program_path());
  return run_command(arguments, folder);
}

}  // namespace streamproof::testing
