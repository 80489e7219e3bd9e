#include "recorder/virtual_gpu/python.hpp"

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include <dlfcn.h>
#include <sys/socket.h>
#include <unistd.h>

namespace streamproof::virtual_gpu {
namespace {

using Callback = Word (*)(const char*, const Word*);

std::atomic<Callback> recorder{nullptr};

// Looked up by name, so that one build serves every Python.
template <class Function>
Function* python_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

}  // namespace

bool is_recording() {
  return recorder.load() != nullptr;
}

Word call_recorder(const char* method, const Words& arguments) {
  static auto* const take_gil = python_function<int()>("PyGILState_Ensure");
  static auto* const drop_gil = python_function<void(int)>("PyGILState_Release");
  static auto* const fetch = python_function<void(void**, void**, void**)>("PyErr_Fetch");
  static auto* const restore = python_function<void(void*, void*, void*)>("PyErr_Restore");
  const Callback callback = recorder;
  if (callback == nullptr) return 0;

  // A destructor may come here while an exception of the script is on its way up.
  const int gil = take_gil();
  std::array<void*, 3> exception{};
  fetch(&exception[0], &exception[1], &exception[2]);
  const Word result = callback(method, arguments.data());
  restore(exception[0], exception[1], exception[2]);
  drop_gil(gil);
  return result;
}

void report_unmodelled(const char* function) {
  report("unmodelled", function);
}

EXPORTED void streamproof_set_recorder(Callback callback) {
  recorder = callback;
}

// A launcher keeps its ranks' exit codes to itself, and Python's own `atexit` is not told them.
EXPORTED void streamproof_send_exit_code(int coordinator) {
  static pid_t sender;
  static int connection;
  const auto send_code = [](int status, void*) {
    if (getpid() != sender) return;  // a forked child
    std::array<char, 16> line{};
    const int size = std::snprintf(line.data(), line.size(), "exit %d\n", status & 0xff);
    send(connection, line.data(), size, MSG_NOSIGNAL);
  };
  if (sender == 0) on_exit(send_code, nullptr);
  sender = getpid();
  connection = coordinator;
}

}  // namespace streamproof::virtual_gpu
