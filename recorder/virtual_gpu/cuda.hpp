// What the parts of the virtual CUDA runtime share. It is declared here, so that the build needs no
// toolkit; the numbers are those of CUDA 12 and 13.
#pragma once

#include <cstddef>

#include "recorder/virtual_gpu/python.hpp"

namespace streamproof::virtual_gpu {

inline constexpr int kSuccess = 0;
inline constexpr int kOutOfMemory = 2;
inline constexpr int kNoDevice = 100;
inline constexpr int kNotReady = 600;
inline constexpr int kNotSupported = 801;

// A stream's handle holds its GPU in bits 4 to 7, and above them a serial number. PyTorch takes an
// odd handle for one of its own ids.
using Stream = Word;

int current_device();

// Replaces the handles that mean "the current GPU's default stream" by serial number 0.
Stream resolve_stream(Stream stream);

bool is_pinned(const void* address);

// The allocator has recorded an event on `stream` for the block that this thread is freeing.
void note_use_of_freed_block(Stream stream);

}  // namespace streamproof::virtual_gpu
