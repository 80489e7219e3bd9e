// Device and pinned memory, which are both pages of this process, and copies between them.
#include <csignal>
#include <cstring>
#include <map>
#include <mutex>

#include <sys/mman.h>
#include <unistd.h>

#include "recorder/virtual_gpu/cuda.hpp"

namespace streamproof::virtual_gpu {
namespace {

// The first three are cudaMemoryType's. python/streamproof/native.py has the same numbers.
enum class Memory : std::uint8_t { Pageable, Pinned, Device, Registered };

class Mappings {
 public:
  void add(const void* begin, std::size_t size, Memory kind) {
    const std::lock_guard lock(mutex_);
    ranges_[static_cast<const char*>(begin)] = {size, kind};
  }

  std::size_t remove(const void* begin) {
    const std::lock_guard lock(mutex_);
    const auto node = ranges_.extract(static_cast<const char*>(begin));
    return node ? node.mapped().size : 0;
  }

  bool begins_at(const void* address) {
    const std::lock_guard lock(mutex_);
    return ranges_.contains(static_cast<const char*>(address));
  }

  Memory kind_at(const void* address) {
    const auto* byte = static_cast<const char*>(address);
    const std::lock_guard lock(mutex_);
    auto range = ranges_.upper_bound(byte);
    if (range == ranges_.begin()) return Memory::Pageable;
    --range;
    return byte < range->first + range->second.size ? range->second.kind : Memory::Pageable;
  }

 private:
  struct Range {
    std::size_t size;
    Memory kind;
  };

  std::mutex mutex_;
  std::map<const char*, Range> ranges_;
};

// Never destroyed: PyTorch's own destructors free memory as the process exits.
Mappings& mappings = *new Mappings;

int map_pages(void** out, std::size_t size, Memory kind) {
  *out = nullptr;
  if (size == 0) return kSuccess;
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return kOutOfMemory;
  mappings.add(pages, size, kind);
  *out = pages;
  return kSuccess;
}

int unmap_pages(void* pages) {
  const std::size_t size = mappings.remove(pages);
  // Work whose input has not come from other ranks yet may still have to touch them.
  if (size > 0 && is_recording()) {
    mprotect(pages, size, PROT_READ | PROT_WRITE);
    madvise(pages, size, MADV_DONTNEED);
  } else if (size > 0) {
    munmap(pages, size);
  }
  return kSuccess;
}

struct sigaction earlier_handler;

void on_fault(int signal, siginfo_t* fault, void* /*context*/) {
  if (fault->si_code != SEGV_ACCERR || !is_pinned(fault->si_addr)) {
    sigaction(signal, &earlier_handler, nullptr);  // and the instruction faults again
    if (fault->si_code <= 0) raise(signal);        // unless `kill` sent it
    return;
  }
  report("fault", fault->si_addr);
  const std::size_t page = sysconf(_SC_PAGESIZE);
  char* byte = static_cast<char*>(fault->si_addr);
  mprotect(byte - reinterpret_cast<std::uintptr_t>(byte) % page, page, PROT_READ | PROT_WRITE);
}

}  // namespace

bool is_pinned(const void* address) {
  return mappings.kind_at(address) == Memory::Pinned;
}

EXPORTED int streamproof_memory_kind(const void* address) {
  return static_cast<int>(mappings.kind_at(address));
}

EXPORTED bool streamproof_is_allocation(const void* address) {
  return mappings.begins_at(address);
}

// Protects whole pages of pinned memory, so that an access which bypasses PyTorch is reported.
EXPORTED void streamproof_protect(char* pages, std::size_t size, int protection) {
  struct sigaction handler {};
  struct sigaction before {};
  handler.sa_sigaction = on_fault;
  handler.sa_flags = SA_SIGINFO | SA_NODEFER;
  sigaction(SIGSEGV, &handler, &before);  // each time, since `faulthandler` may have replaced it
  if (before.sa_sigaction != on_fault) earlier_handler = before;
  mprotect(pages, size, protection);
}

EXPORTED int cudaMalloc(void** out, std::size_t size) {
  return map_pages(out, size, Memory::Device);
}

EXPORTED int ncclMemAlloc(void** out, std::size_t size) {
  return cudaMalloc(out, size);
}

EXPORTED int cudaHostAlloc(void** out, std::size_t size, unsigned /*flags*/) {
  return map_pages(out, size, Memory::Pinned);
}

EXPORTED int cudaFree(void* pages) {
  return unmap_pages(pages);
}

EXPORTED int ncclMemFree(void* pages) {
  return unmap_pages(pages);
}

EXPORTED int cudaFreeHost(void* pages) {
  return unmap_pages(pages);
}

EXPORTED int cudaHostRegister(void* begin, std::size_t size, unsigned /*flags*/) {
  mappings.add(begin, size, Memory::Registered);
  return kSuccess;
}

EXPORTED int cudaHostUnregister(void* begin) {
  mappings.remove(begin);
  return kSuccess;
}

struct PointerAttributes {
  int type;
  int device;
  const void* on_device;
  const void* on_host;
};

EXPORTED int cudaPointerGetAttributes(PointerAttributes* out, const void* address) {
  const Memory kind = mappings.kind_at(address);
  const Memory type = kind == Memory::Registered ? Memory::Pinned : kind;
  *out = {static_cast<int>(type), current_device(), address, address};
  return kSuccess;
}

EXPORTED int cudaMemcpyAsync(void* to, const void* from, std::size_t size, int /*direction*/,
                             Stream stream) {
  if (size == 0) return kSuccess;
  if (!is_recording()) std::memmove(to, from, size);
  return report("copy", to, from, size, resolve_stream(stream));
}

EXPORTED int cudaMemcpyPeerAsync(void* to, int /*to_device*/, const void* from, int /*from_device*/,
                                 std::size_t size, Stream stream) {
  return cudaMemcpyAsync(to, from, size, 0, stream);
}

EXPORTED int cudaMemsetAsync(void* to, int byte, std::size_t size, Stream stream) {
  return size == 0 ? kSuccess : report("fill", to, byte, size, resolve_stream(stream));
}

}  // namespace streamproof::virtual_gpu
