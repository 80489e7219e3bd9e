// Which part of PyTorch makes a CUDA call. The same call means different things from each.
#pragma once

#include <cstdint>

namespace streamproof::virtual_gpu {

// python/streamproof/native.py has the same numbers.
enum class Caller : std::uint8_t {
  Internal,    // C++ code on its own account, such as the autograd engine or a blocking copy
  Script,      // a method that Python code has called for this purpose
  HandleWait,  // `wait()` on a collective's handle
  Allocator,   // the caching allocator, as it frees a block that other streams have used
};

// Goes by the nearest native frames, so tests hold it to each supported release.
Caller find_caller();

// ProcessGroupNCCL's watchdog and heartbeat threads, which must not wait for the GIL.
bool is_watchdog_thread();

}  // namespace streamproof::virtual_gpu
