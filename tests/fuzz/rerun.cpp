// `fuzz_rerun TARGET FILE...` runs saved inputs without libFuzzer, so that any compiler's code can.
#include <iostream>
#include <span>

#include "fuzz/targets.hpp"
#include "support/files.hpp"

int main(int count, char** arguments) {
  using namespace streamproof;
  const fuzz::Target& target = fuzz::find_target(count > 1 ? arguments[1] : "");
  for (const char* path : std::span(arguments, count).subspan(2)) {
    std::cout << path << std::endl;  // so that the last line names the input that crashed
    target.run(read_file(path, Limits().file_bytes));
  }
}
