// Waits for keys of PyTorch's stores. Each becomes a loop over the store's own `check`, so that the
// recorder knows that the rank is blocked, and can have it look again before it calls that a hang.
#include <chrono>
#include <string>
#include <vector>

#include "recorder/virtual_gpu/caller.hpp"
#include "recorder/virtual_gpu/python.hpp"
#include "recorder/virtual_gpu/torch_function.hpp"

// The mangled names of the methods, after that of their class.
#define STRING "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
#define KEYS "ERKSt6vectorI" STRING "SaIS7_EE"
#define GET "3getERK" STRING
#define SET "3setERK" STRING "RKSt6vectorIhSaIhEE"
#define CHECK "5check" KEYS
#define WAIT "4wait" KEYS
#define WAIT_FOR WAIT "RKNSt6chrono8durationIlSt5ratioILl1ELl1000EEEE"

namespace streamproof::virtual_gpu {

using Keys = std::vector<std::string>;
using Value = std::vector<std::uint8_t>;
using Timeout = std::chrono::milliseconds;

namespace {

struct KeyWait {
  const char* check;
  const char* set;
  void* store;
  const Keys& keys;
};

template <class Function>
Function* store_method(const char* symbol) {
  return torch_function<Function>("libtorch_cpu.so", symbol);
}

bool has_keys(const KeyWait& wait) {
  return store_method<bool(void*, const Keys&)>(wait.check)(wait.store, wait.keys);
}

void await_keys(const KeyWait& wait) {
  if (is_recording() && !is_watchdog_thread() && !has_keys(wait)) {
    report("await_keys", &wait, wait.keys.front().c_str());
  }
}

// A script that gives a short time-out means to go on when it passes.
constexpr Timeout kLongTimeout = std::chrono::seconds(30);

}  // namespace

EXPORTED bool streamproof_has_keys(const KeyWait* wait) {
  try {
    return has_keys(*wait);
  } catch (...) {
    return true;  // the real wait then raises it in the script
  }
}

// Gives each key the id of a communicator, which nothing reads.
EXPORTED void streamproof_set_keys(const KeyWait* wait) {
  constexpr std::size_t kUniqueIdBytes = 128;
  auto* const set = store_method<void(void*, const std::string&, const Value&)>(wait->set);
  for (const std::string& key : wait->keys) set(wait->store, key, Value(kUniqueIdBytes));
}

#define WATCH_STORE(name, CLASS)                                                    \
  Value name##_get(void*, const std::string&) __asm__(CLASS GET);                   \
  void name##_wait(void*, const Keys&) __asm__(CLASS WAIT);                         \
  void name##_wait_for(void*, const Keys&, const Timeout&) __asm__(CLASS WAIT_FOR); \
  Value name##_get(void* store, const std::string& key) {                           \
    await_keys({CLASS CHECK, CLASS SET, store, {key}});                             \
    return store_method<decltype(name##_get)>(CLASS GET)(store, key);               \
  }                                                                                 \
  void name##_wait(void* store, const Keys& keys) {                                 \
    await_keys({CLASS CHECK, CLASS SET, store, keys});                              \
    store_method<decltype(name##_wait)>(CLASS WAIT)(store, keys);                   \
  }                                                                                 \
  void name##_wait_for(void* store, const Keys& keys, const Timeout& timeout) {     \
    if (timeout >= kLongTimeout) await_keys({CLASS CHECK, CLASS SET, store, keys}); \
    store_method<decltype(name##_wait_for)>(CLASS WAIT_FOR)(store, keys, timeout);  \
  }

#pragma GCC visibility push(default)
WATCH_STORE(tcp_store, "_ZN4c10d8TCPStore")
WATCH_STORE(file_store, "_ZN4c10d9FileStore")
#pragma GCC visibility pop

}  // namespace streamproof::virtual_gpu
