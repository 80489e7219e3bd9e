// The way from the virtual GPU to the Python recorder, which writes the log and computes values.
#pragma once

#include <array>
#include <cstdint>

#define EXPORTED extern "C" __attribute__((visibility("default")))

namespace streamproof::virtual_gpu {

using Word = std::int64_t;
using Words = std::array<Word, 8>;

bool is_recording();

// Calls the recorder's method of this name with the GIL held, or gives 0 if nothing records.
Word call_recorder(const char* method, const Words& arguments);

template <class... Arguments>
Word report(const char* method, Arguments... arguments) {
  return call_recorder(method, {(Word)arguments...});
}

// Says that `function` was called, whose effect on streams and memory is unknown.
void report_unmodelled(const char* function);

}  // namespace streamproof::virtual_gpu
