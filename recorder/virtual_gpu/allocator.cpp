// What PyTorch's caching allocator does. It tells the profiler of each block while it holds its
// lock, where waiting for the GIL could deadlock, so the recorder takes these from a queue.
#include <atomic>
#include <deque>
#include <mutex>
#include <vector>

#include "recorder/virtual_gpu/cuda.hpp"
#include "recorder/virtual_gpu/torch_function.hpp"

#define REPORT_MEMORY_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

namespace streamproof::virtual_gpu {

// A positive size is an allocation, a negative one a free, and zero a record_stream.
struct AllocatorEvent {
  const void* address;
  Word size;
  Stream stream;
};

struct TorchDevice {
  std::int8_t type;
  std::int8_t index;
};

namespace {

struct TorchStream {
  TorchDevice device;
  Word id;
};

std::mutex queue_mutex;
std::deque<AllocatorEvent>& queue = *new std::deque<AllocatorEvent>;  // used until the very end
thread_local std::vector<Stream> uses_of_freed_block;

Stream current_stream(std::int8_t device) {
  static auto* const current = torch_function<TorchStream(std::int8_t)>(
      "libc10_cuda.so", "_ZN3c104cuda20getCurrentCUDAStreamEa");
  static auto* const handle = torch_function<Stream(const TorchStream*)>(
      "libc10_cuda.so", "_ZNK3c104cuda10CUDAStream6streamEv");
  const TorchStream stream = current(device);
  const Stream raw = handle(&stream);
  return raw != 0 ? raw : Stream{device} << 4;
}

}  // namespace

extern "C" {
__attribute__((visibility("default"))) std::atomic<Word> streamproof_allocator_events{0};
}

void note_use_of_freed_block(Stream stream) {
  if (is_recording()) uses_of_freed_block.push_back(stream);
}

EXPORTED bool streamproof_take_allocator_event(AllocatorEvent* out) {
  const std::lock_guard lock(queue_mutex);
  if (queue.empty()) return false;
  *out = queue.front();
  queue.pop_front();
  --streamproof_allocator_events;
  return true;
}

EXPORTED void report_memory_usage(void* address, Word size, std::size_t allocated,
                                  std::size_t reserved,
                                  TorchDevice device) __asm__(REPORT_MEMORY_USAGE);

void report_memory_usage(void* address, Word size, std::size_t allocated, std::size_t reserved,
                         TorchDevice device) {
  static auto* const real =
      torch_function<decltype(report_memory_usage)>("libc10.so", REPORT_MEMORY_USAGE);
  real(address, size, allocated, reserved, device);
  constexpr std::int8_t kCuda = 1;
  if (device.type != kCuda || !is_recording()) return;

  const Stream owner = size > 0 ? current_stream(device.index) : 0;
  const std::lock_guard lock(queue_mutex);
  if (size < 0) {
    for (const Stream stream : uses_of_freed_block) queue.push_back({address, 0, stream});
  }
  uses_of_freed_block.clear();
  queue.push_back({address, size, owner});
  streamproof_allocator_events = static_cast<Word>(queue.size());
}

}  // namespace streamproof::virtual_gpu
