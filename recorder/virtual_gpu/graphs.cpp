// CUDA graphs. The recorder keeps their nodes, and a graph's handle is the number of its capture.
#include <map>
#include <mutex>

#include "recorder/virtual_gpu/cuda.hpp"

namespace streamproof::virtual_gpu {
namespace {

// Kept here, since the allocators ask under their locks, where waiting for the GIL could deadlock.
std::mutex captures_mutex;
std::map<Stream, Word>& capture_of = *new std::map<Stream, Word>;

}  // namespace

// With 0 the stream leaves its capture.
EXPORTED void streamproof_set_capture(Stream stream, Word capture) {
  const std::lock_guard lock(captures_mutex);
  capture_of[stream] = capture;
}

EXPORTED int cudaStreamGetCaptureInfo(Stream stream, int* status, Word* id, Word* graph) {
  const Stream resolved = resolve_stream(stream);
  const std::lock_guard lock(captures_mutex);
  const Word capture = capture_of[resolved];
  if (id != nullptr) *id = capture;
  if (graph != nullptr) *graph = capture;
  *status = capture != 0 ? 1 : 0;
  return kSuccess;
}

EXPORTED int cudaStreamGetCaptureInfo_v2(Stream stream, int* status, Word* id, Word* graph) {
  return cudaStreamGetCaptureInfo(stream, status, id, graph);
}

EXPORTED int cudaStreamIsCapturing(Stream stream, int* status) {
  return cudaStreamGetCaptureInfo(stream, status, nullptr, nullptr);
}

EXPORTED int cudaStreamBeginCapture(Stream stream, int /*mode*/) {
  report("begin_capture", resolve_stream(stream));
  return kSuccess;
}

EXPORTED int cudaStreamEndCapture(Stream stream, Word* graph) {
  constexpr int kIllegalState = 401;
  *graph = report("end_capture", resolve_stream(stream));
  return *graph != 0 ? kSuccess : kIllegalState;
}

// PyTorch only asks in order to warn of an empty graph.
EXPORTED int cudaGraphGetNodes(Word /*graph*/, const Word* nodes, std::size_t* count) {
  if (nodes != nullptr) report_unmodelled("cudaGraphGetNodes");
  *count = nodes == nullptr ? 1 : 0;
  return kSuccess;
}

EXPORTED int cudaGraphInstantiateWithFlags(Word* executable, Word graph, Word /*flags*/) {
  *executable = graph;
  return kSuccess;
}

EXPORTED int cudaGraphLaunch(Word executable, Stream stream) {
  report("replay", executable, resolve_stream(stream));
  return kSuccess;
}

}  // namespace streamproof::virtual_gpu
