#include "recorder/virtual_gpu/caller.hpp"

#include <array>
#include <mutex>
#include <string_view>
#include <unordered_map>

#include <dlfcn.h>
#include <execinfo.h>
#include <sys/prctl.h>

namespace streamproof::virtual_gpu {
namespace {

enum class Code : std::uint8_t { Between, C10Cuda, HandleWait, Bindings, Other };

Code classify(void* address) {
  Dl_info ours{};
  Dl_info found{};
  dladdr(reinterpret_cast<void*>(&classify), &ours);
  if (dladdr(address, &found) == 0) return Code::Other;
  if (found.dli_fbase == ours.dli_fbase) return Code::Between;
  const std::string_view library = found.dli_fname;
  const std::string_view symbol = found.dli_sname == nullptr ? "" : found.dli_sname;
  if (symbol.find("WorkNCCL4wait") != symbol.npos) return Code::HandleWait;
  if (library.ends_with("/libc10_cuda.so")) return Code::C10Cuda;
  if (library.ends_with("/libtorch_cuda.so") || library.ends_with("/libc10.so"))
    return Code::Between;
  return library.ends_with("/libtorch_python.so") ? Code::Bindings : Code::Other;
}

// dladdr reads through a library's whole symbol table.
Code code_at(void* address) {
  static std::mutex mutex;
  static auto& known = *new std::unordered_map<void*, Code>;  // PyTorch's destructors come here too
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = known.try_emplace(address);
  if (is_new) entry->second = classify(address);
  return entry->second;
}

}  // namespace

Caller find_caller() {
  // The allocator's functions have no symbols, but nothing else is this deep in its library.
  constexpr int kAllocatorFrames = 3;
  std::array<void*, 10> frames{};
  const int depth = backtrace(frames.data(), frames.size());
  int in_c10 = 0;
  for (int at = 0; at < depth; ++at) {
    switch (code_at(frames[at])) {
      case Code::C10Cuda:
        if (++in_c10 == kAllocatorFrames) return Caller::Allocator;
        break;
      case Code::HandleWait: return Caller::HandleWait;
      case Code::Bindings: return Caller::Script;
      case Code::Other: return Caller::Internal;
      default: break;
    }
  }
  return Caller::Internal;
}

bool is_watchdog_thread() {
  std::array<char, 16> name{};
  prctl(PR_GET_NAME, name.data());
  return std::string_view(name.data()).starts_with("pt_nccl");
}

}  // namespace streamproof::virtual_gpu
