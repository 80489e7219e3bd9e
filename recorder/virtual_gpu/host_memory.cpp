// PyTorch's large host tensors. A model that is built on the CPU is never touched, and may be
// larger than the kernel would promise, so its pages are mapped with no memory set aside for them.
#include <map>
#include <mutex>

#include <pthread.h>
#include <sys/mman.h>

#include "recorder/virtual_gpu/python.hpp"
#include "recorder/virtual_gpu/torch_function.hpp"

#define ALLOC_CPU "_ZN3c109alloc_cpuEm"
#define FREE_CPU "_ZN3c108free_cpuEPv"

namespace streamproof::virtual_gpu {
namespace {

constexpr std::size_t kLeastMapped = std::size_t{32} << 20;  // from here on, malloc maps too
constexpr std::uintptr_t kPage = 4096;

std::mutex sizes_mutex;
auto& mapped_sizes = *new std::map<void*, std::size_t>;  // tensors are freed until the very end

// A DataLoader forks its workers while other threads allocate.
const int kForkHandlers = pthread_atfork([] { sizes_mutex.lock(); }, [] { sizes_mutex.unlock(); },
                                         [] { sizes_mutex.unlock(); });

}  // namespace

EXPORTED void* allocate_on_host(std::size_t size) __asm__(ALLOC_CPU);
EXPORTED void free_on_host(void* data) __asm__(FREE_CPU);

void* allocate_on_host(std::size_t size) {
  static auto* const real = torch_function<decltype(allocate_on_host)>("libc10.so", ALLOC_CPU);
  if (size < kLeastMapped || kForkHandlers != 0) return real(size);
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return real(size);  // which raises PyTorch's own error
  const std::lock_guard lock(sizes_mutex);
  mapped_sizes[pages] = size;
  return pages;
}

void free_on_host(void* data) {
  static auto* const real = torch_function<decltype(free_on_host)>("libc10.so", FREE_CPU);
  if (reinterpret_cast<std::uintptr_t>(data) % kPage == 0) {
    const std::lock_guard lock(sizes_mutex);
    if (const auto mapped = mapped_sizes.extract(data)) {
      munmap(data, mapped.mapped());
      return;
    }
  }
  real(data);
}

}  // namespace streamproof::virtual_gpu
