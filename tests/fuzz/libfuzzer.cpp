// libFuzzer's entry points. `--target=NAME` picks the reader; libFuzzer ignores flags with `--`.
#include <algorithm>
#include <cstdint>
#include <fstream>
#include <span>

#include "fuzz/mutator.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace {

using namespace streamproof::fuzz;

const Target* target = nullptr;
std::vector<std::string> dictionary;

std::string_view as_text(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// Entries with escapes are left to libFuzzer's own mutations.
void read_dictionary(const std::string& path) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.size() > 2 && line.find('\\') == std::string::npos) {
      dictionary.push_back(line.substr(1, line.size() - 2));
    }
  }
}

std::size_t hand_back(std::string& input, std::uint8_t* data, std::size_t most) {
  if (target->syntax == Syntax::SealedJson) seal(input);
  return input.copy(reinterpret_cast<char*>(data), most);
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  std::string_view name;
  for (const std::string_view argument : std::span(*arguments, *count)) {
    const std::string_view value = argument.substr(argument.find('=') + 1);
    if (argument.starts_with("--target=")) name = value;
    if (argument.starts_with("-dict=")) read_dictionary(std::string(value));
  }
  target = &find_target(name);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  target->run(as_text(data, size));
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  std::string input(as_text(data, size));
  const bool binary = input.starts_with('\x80') || input.starts_with('\x1f');  // a pickle, or gzip
  const unsigned one_in = target->syntax == Syntax::Lines ? 3 : 8;
  if (binary || seed % one_in == 0 || !mutate(input, input, target->syntax, dictionary, seed)) {
    input = as_text(data, LLVMFuzzerMutate(data, size, most));
  }
  return hand_back(input, data, most);
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* data, std::size_t size,
                                                 const std::uint8_t* donor, std::size_t donor_size,
                                                 std::uint8_t* result, std::size_t most,
                                                 unsigned seed) {
  std::string input(as_text(data, size));
  if (input.starts_with('\x80') ||
      !mutate(input, as_text(donor, donor_size), target->syntax, dictionary, seed)) {
    return 0;
  }
  return hand_back(input, result, most);
}
