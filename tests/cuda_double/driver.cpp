#include <atomic>
#include <bit>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include <unistd.h>

#include "replay/kernel.hpp"
#include "tests/cuda_double/double.hpp"

struct CUstream_st {
  bool blocking = false;
  std::deque<std::function<void()>> queue;
  std::uint64_t given = 0;
  std::uint64_t done = 0;
};

struct CUevent_st {
  CUstream stream = nullptr;
  std::uint64_t place = 0;
};

struct CUctx_st {
  int device = -1;
};

struct CUfunc_st {
  std::string name;
};

namespace cuda_double {
namespace {

using namespace streamproof::replay;

constexpr CUdeviceptr kDeviceBit = 1ULL << 62;

struct Allocation {
  std::vector<char> bytes;
  bool pinned = false;
};

std::mutex state_mutex;
std::condition_variable progress;
bool initialised = false;
CUctx_st primary;
thread_local CUcontext current = nullptr;
std::map<CUdeviceptr, Allocation> allocations;
CUstream legacy = nullptr;
std::set<CUstream> streams;
std::set<CUevent> events;
std::atomic<int> gates = 0;

void serve(CUstream stream) {
  std::unique_lock lock(state_mutex);
  while (true) {
    progress.wait(lock, [&] { return !stream->queue.empty() || !streams.contains(stream); });
    if (stream->queue.empty()) return;
    const std::function<void()> work = std::move(stream->queue.front());
    stream->queue.pop_front();
    lock.unlock();
    work();
    lock.lock();
    ++stream->done;
    progress.notify_all();
  }
}

CUstream start_stream(bool blocking) {
  const std::lock_guard lock(state_mutex);
  CUstream stream = *streams.insert(new CUstream_st{blocking}).first;
  std::thread(serve, stream).detach();
  return stream;
}

void await_event(CUevent_st event) {
  std::unique_lock lock(state_mutex);
  progress.wait(lock, [&] { return !event.stream || event.stream->done >= event.place; });
}

// Gives the stream's tail after the work.
CUevent_st push(CUstream stream, std::function<void()> work) {
  current_device();
  const std::lock_guard lock(state_mutex);
  demand(!stream || streams.contains(stream), "the stream must exist");
  if (!stream || !setting("CUDA_DOUBLE_ONE_QUEUE").empty()) stream = legacy;
  std::vector<CUevent_st> ties;
  for (CUstream other : streams) {
    const bool tied = stream == legacy ? other->blocking : stream->blocking && other == legacy;
    if (tied) ties.push_back({other, other->given});
  }
  stream->queue.emplace_back([ties, work = std::move(work)] {
    for (const CUevent_st& tie : ties) await_event(tie);
    work();
  });
  progress.notify_all();
  return {stream, ++stream->given};
}

CUevent_st& known(CUevent event) {
  current_device();
  demand(events.contains(event), "the event must exist");
  return *event;
}

int devices() {
  demand(initialised, "cuInit comes first");
  return std::stoi(setting("CUDA_DOUBLE_DEVICES", "8"));
}

CUresult result_of(const char* call) {
  current_device();
  return fails(call) ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult allocate(const char* call, CUdeviceptr& address, std::size_t bytes, bool pinned) {
  demand(bytes > 0 && !gate_in_flight(), "an allocation is not empty, and not behind a gate");
  Allocation made{std::vector<char>(bytes, '\x5a'), pinned};
  address = std::bit_cast<CUdeviceptr>(made.bytes.data()) | kDeviceBit;
  const std::lock_guard lock(state_mutex);
  allocations.emplace(address, std::move(made));
  return result_of(call);
}

CUresult release(CUdeviceptr address, bool pinned) {
  demand(!gate_in_flight(), "a free may wait for the gate");
  const std::lock_guard lock(state_mutex);
  demand(allocations.contains(address) && allocations[address].pinned == pinned,
         "memory is freed once, and as it was allocated");
  allocations.erase(address);
  return result_of("free");
}

template <class Value>
Value* reach_values(Value* address, std::size_t count) {
  return reinterpret_cast<Value*>(reach(address, count * sizeof(Value)));
}

void run_work(const Kernel& kernel, const Memory& memory) {
  Memory host{nullptr, nullptr, nullptr, reach_values(memory.log, kernel.slot + 1)};
  for (std::uint32_t s = kernel.first_op; s < kernel.first_op + kernel.kernel_ops; ++s) {
    host.kernel_ops = reach_values(memory.kernel_ops, s + 1);
    const KernelOp& kernel_op = host.kernel_ops[s];
    (kernel_op.pinned ? host.pinned : host.device) = reach_values(
        kernel_op.pinned ? memory.pinned : memory.device, kernel_op.cell + kernel_op.cells);
    reach_values(memory.log, kernel_op.slot + 1);
  }
  run_kernel<OneThread>(kernel, host);
}

void run_gate(volatile Cell* log, std::uint32_t started, std::chrono::nanoseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (log[kSignalSlot] == 0 && std::chrono::steady_clock::now() < deadline) usleep(500);
  end_delay(log, started);
  --gates;
}

template <class Value>
Value argument(void** arguments, int index) {
  return *static_cast<Value*>(arguments[index]);
}

std::function<void()> kernel_for(const std::string& name, void** arguments) {
  if (name == "streamproof_work") {
    return [kernel = argument<Kernel>(arguments, 0), memory = argument<Memory>(arguments, 1)] {
      run_work(kernel, memory);
    };
  }
  volatile Cell* log = reach_values(argument<Cell*>(arguments, 0), kControlSlots);
  if (name == "streamproof_signal") return [log] { log[kSignalSlot] = 1; };
  ++gates;
  return [log, started = argument<std::uint32_t>(arguments, 1),
          patience = std::chrono::nanoseconds(argument<std::uint64_t>(arguments, 2))] {
    run_gate(log, started, patience);
  };
}

}  // namespace

void demand(bool holds, const std::string& rule) {
  if (holds) return;
  std::fprintf(stderr, "the CUDA double rejects a call: %s\n", rule.c_str());
  _exit(70);
}

std::string setting(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

bool fails(const std::string& call) {
  return primary.device == 1 && setting("CUDA_DOUBLE_FAIL") == call;
}

int current_device() {
  demand(current != nullptr, "the calling thread needs a current context");
  return current->device;
}

bool gate_in_flight() {
  return gates > 0;
}

char* reach(const void* device_address, std::size_t bytes) {
  const auto address = std::bit_cast<CUdeviceptr>(device_address);
  const std::lock_guard lock(state_mutex);
  auto holder = allocations.upper_bound(address);
  demand(holder != allocations.begin(), "the address must be the device's");
  --holder;
  demand(address + bytes <= holder->first + holder->second.bytes.size(),
         "the range must lie within one allocation");
  return holder->second.bytes.data() + (address - holder->first);
}

void enqueue(CUstream stream, std::function<void()> work) {
  push(stream, std::move(work));
}

}  // namespace cuda_double

using namespace cuda_double;

CUresult cuGetErrorString(CUresult, const char** text) {
  *text = "an error of the test double";
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
  demand(flags == 0, "the flags of cuInit must be 0");
  initialised = true;
  return devices() == 0 ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = devices();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  demand(ordinal >= 0 && ordinal < devices(), "the device must exist");
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int room, CUdevice) {
  std::snprintf(name, room, "test double (not a GPU)");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char* id, int room, CUdevice device) {
  demand(room >= 13, "a bus id needs 13 characters");
  std::snprintf(id, room, "0000:%02x:00.0", device);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  demand(device < devices() && primary.device < 0, "a process has one device");
  demand(
      setting("CUDA_DEVICE_MAX_CONNECTIONS") == "32" && setting("CUDA_MODULE_LOADING") == "EAGER",
      "a gate needs many hardware queues and eager loading");
  primary.device = device;
  legacy = start_stream(false);
  *context = &primary;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  demand(context == &primary, "the context must exist");
  current = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  std::unique_lock lock(state_mutex);
  for (CUstream stream : streams)
    progress.wait(lock, [&] { return stream->done == stream->given; });
  return result_of("cuCtxSynchronize");
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  demand(std::memcmp(image, "\x50\xed\x55\xba", 4) == 0, "the image must be a fat binary");
  *module = static_cast<CUmodule>(const_cast<void*>(image));
  return result_of("cuModuleLoadData");
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  // The third word of a fat binary's header is its size.
  const std::string_view image(reinterpret_cast<const char*>(module),
                               reinterpret_cast<const std::uint64_t*>(module)[1]);
  if (image.find(name) == std::string_view::npos) return CUDA_ERROR_NOT_FOUND;
  *function = new CUfunc_st{name};
  return result_of("cuModuleGetFunction");
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned,
                        CUstream stream, void** arguments, void** extra) {
  const unsigned threads = block_x * block_y * block_z;
  demand(grid_x * grid_y * grid_z == 1 && threads >= 1 && threads <= 256, "one block, in bounds");
  demand(arguments != nullptr && extra == nullptr, "arguments go one way only");
  enqueue(stream, kernel_for(function->name, arguments));
  return result_of("cuLaunchKernel");
}

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  return allocate("cuMemAlloc", *address, bytes, false);
}

CUresult cuMemHostAlloc(void** host, std::size_t bytes, unsigned flags) {
  demand(flags == CU_MEMHOSTALLOC_DEVICEMAP, "kernels reach only mapped host memory");
  CUdeviceptr address = 0;
  const CUresult result = allocate("cuMemHostAlloc", address, bytes, true);
  *host = reach(std::bit_cast<void*>(address), bytes);
  return result;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned flags) {
  *address = std::bit_cast<CUdeviceptr>(host) | kDeviceBit;
  demand(flags == 0 && reach(std::bit_cast<void*>(*address), 1) == host, "mapped, with no flags");
  return result_of("cuMemHostGetDevicePointer");
}

CUresult cuMemFree(CUdeviceptr address) {
  return release(address, false);
}

CUresult cuMemFreeHost(void* host) {
  return release(std::bit_cast<CUdeviceptr>(host) | kDeviceBit, true);
}

// Both of these may return before the device has the data.
CUresult cuMemsetD8(CUdeviceptr address, unsigned char value, std::size_t bytes) {
  enqueue(nullptr, [=] { std::memset(reach(std::bit_cast<void*>(address), bytes), value, bytes); });
  return result_of("cuMemsetD8");
}

CUresult cuMemcpyHtoD(CUdeviceptr address, const void* host, std::size_t bytes) {
  demand(!gate_in_flight(), "a pageable copy may wait for the gate");
  enqueue(nullptr, [address, staged = std::string(static_cast<const char*>(host), bytes)] {
    staged.copy(reach(std::bit_cast<void*>(address), staged.size()), staged.size());
  });
  return result_of("cuMemcpyHtoD");
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  demand(flags == CU_STREAM_DEFAULT || flags == CU_STREAM_NON_BLOCKING, "a stream has known flags");
  *stream = start_stream(flags == CU_STREAM_DEFAULT);
  return result_of("cuStreamCreate");
}

CUresult cuStreamDestroy(CUstream stream) {
  const std::lock_guard lock(state_mutex);
  demand(streams.erase(stream) == 1, "the stream must exist");
  progress.notify_all();
  return result_of("cuStreamDestroy");
}

CUresult cuStreamSynchronize(CUstream stream) {
  await_event(push(stream, [] {}));
  return result_of("cuStreamSynchronize");
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  demand(flags == CU_EVENT_WAIT_DEFAULT, "other flags are for stream capture");
  enqueue(stream, [record = known(event)] { await_event(record); });
  return result_of("cuStreamWaitEvent");
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  demand((flags & ~(CU_EVENT_DISABLE_TIMING | CU_EVENT_BLOCKING_SYNC)) == 0, "known event flags");
  *event = *events.insert(new CUevent_st).first;
  return result_of("cuEventCreate");
}

CUresult cuEventDestroy(CUevent event) {
  demand(events.erase(event) == 1, "the event must exist");
  delete event;
  return result_of("cuEventDestroy");
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  known(event) = push(stream, [] {});
  return result_of("cuEventRecord");
}

CUresult cuEventSynchronize(CUevent event) {
  await_event(known(event));
  return result_of("cuEventSynchronize");
}
