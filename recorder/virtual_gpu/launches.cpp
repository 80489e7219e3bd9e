// Kernel launches. The recorder computes operators itself, so one that gets here was not seen.
#include <cstdlib>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <cxxabi.h>

#include "recorder/virtual_gpu/cuda.hpp"

namespace streamproof::virtual_gpu {
namespace {

// PyTorch registers tens of thousands as it loads, and few are ever looked up.
std::vector<std::pair<const void*, const char*>> kernels;
std::mutex kernels_mutex;

std::string kernel_name(const void* kernel) {
  const std::lock_guard lock(kernels_mutex);
  for (const auto& [address, mangled] : kernels) {
    if (address != kernel) continue;
    const std::unique_ptr<char, decltype(&std::free)> plain(
        abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), std::free);
    std::string name = plain ? plain.get() : mangled;
    constexpr std::string_view kUnnamed = "(anonymous namespace)::";
    for (std::size_t at; (at = name.find(kUnnamed)) != name.npos;) name.erase(at, kUnnamed.size());
    name = name.substr(0, name.find_first_of("<("));
    return name.substr(name.rfind(' ') + 1);
  }
  return "with no name";
}

int launch(const void* kernel) {
  const std::string name = kernel_name(kernel);
  const bool only_waits = name == "at::cuda::spin_kernel";  // torch.cuda._sleep
  return only_waits ? kSuccess : report("launch", name.c_str());
}

}  // namespace

EXPORTED void** __cudaRegisterFatBinary(void* /*binary*/) {
  static void* handle;
  return &handle;
}

EXPORTED void __cudaRegisterFunction(void** /*binary*/, const void* kernel, char* /*on_device*/,
                                     const char* name) {
  const std::lock_guard lock(kernels_mutex);
  kernels.emplace_back(kernel, name);
}

EXPORTED int __cudaGetKernel(const void** handle, const void* kernel) {
  *handle = kernel;
  return kSuccess;
}

EXPORTED int __cudaLaunchKernel(const void* kernel) {
  return launch(kernel);
}

EXPORTED int cudaLaunchKernel(const void* kernel) {
  return launch(kernel);
}

EXPORTED int cudaLaunchKernelExC(const void* /*configuration*/, const void* kernel) {
  return launch(kernel);
}

}  // namespace streamproof::virtual_gpu
