#pragma once

#include <cstdio>
#include <cstdlib>

#include <dlfcn.h>

namespace streamproof::virtual_gpu {

// PyTorch's own function of this name, also where this library has one in its place.
template <class Function>
Function* torch_function(const char* library, const char* symbol) {
  void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  void* address = handle == nullptr ? nullptr : dlsym(handle, symbol);
  if (address == nullptr) {
    std::fprintf(stderr, "streamproof: this PyTorch lacks %s; try `--recorder cpu`\n", symbol);
    std::abort();
  }
  return reinterpret_cast<Function*>(address);
}

}  // namespace streamproof::virtual_gpu
