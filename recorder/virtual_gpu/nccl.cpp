// NCCL. The recorder keeps the communicators, and moves the values between ranks.
#include "recorder/virtual_gpu/cuda.hpp"

namespace streamproof::virtual_gpu {
namespace {

using Communicator = Word;

struct UniqueId {
  std::array<Word, 16> words;
};

constexpr int kNoReduction = -1;
constexpr int kNoPeer = -1;

int transfer(const char* kind, const void* input, const void* output, std::size_t count, int type,
             int reduction, int peer, Communicator communicator, Stream stream) {
  return report(kind, input, output, count, type, reduction, peer, communicator,
                resolve_stream(stream));
}

}  // namespace

EXPORTED int ncclGetVersion(int* version) {
  *version = 23007;
  return kSuccess;
}

EXPORTED const char* ncclGetErrorString(int /*error*/) {
  return "refused by streamproof's virtual GPU";
}

EXPORTED const char* ncclGetLastError(Communicator /*communicator*/) {
  return "";
}

EXPORTED int ncclCommGetAsyncError(Communicator /*communicator*/, int* error) {
  *error = kSuccess;
  return kSuccess;
}

EXPORTED int ncclGetUniqueId(UniqueId* id) {
  *id = {{report("unique_id")}};
  return kSuccess;
}

EXPORTED int ncclCommInitRank(Communicator* out, int size, UniqueId id, int index) {
  *out = report("connect", id.words[0], size, index);
  return kSuccess;
}

EXPORTED int ncclCommInitRankConfig(Communicator* out, int size, UniqueId id, int index) {
  return ncclCommInitRank(out, size, id, index);
}

EXPORTED int ncclCommInitRankScalable(Communicator* out, int size, int index, int /*count*/,
                                      const UniqueId* ids) {
  return ncclCommInitRank(out, size, ids[0], index);
}

// For the GPUs of one process. Each handle is negative, and holds the size and its own place.
EXPORTED int ncclCommInitAll(Communicator* out, int size, const int* /*devices*/) {
  for (int index = 0; index < size; ++index) out[index] = -(Word{size} << 8 | index);
  return kSuccess;
}

EXPORTED int ncclCommSplit(Communicator parent, int color, int key, Communicator* out) {
  const Communicator made = report("split", parent, color, key);
  if (out != nullptr) *out = made;
  return kSuccess;
}

EXPORTED int ncclCommCount(Communicator communicator, int* size) {
  *size = report("size", communicator);
  return kSuccess;
}

EXPORTED int ncclCommUserRank(Communicator communicator, int* index) {
  *index = report("index", communicator);
  return kSuccess;
}

EXPORTED int ncclCommFinalize(Communicator communicator) {
  return report("disconnect", communicator, true);
}

EXPORTED int ncclCommDestroy(Communicator communicator) {
  return report("disconnect", communicator, true);
}

EXPORTED int ncclCommAbort(Communicator communicator) {
  return report("disconnect", communicator, false);
}

EXPORTED int ncclRedOpCreatePreMulSum(int* reduction, const void* factor, int type, int on_host) {
  *reduction = report("scaled_sum", factor, type, on_host);
  return kSuccess;
}

EXPORTED int ncclGroupStart() {
  return report("start_batch");
}

EXPORTED int ncclGroupEnd() {
  return report("end_batch");
}

EXPORTED int ncclAllReduce(const void* input, void* output, std::size_t count, int type,
                           int reduction, Communicator communicator, Stream stream) {
  return transfer("all_reduce", input, output, count, type, reduction, kNoPeer, communicator,
                  stream);
}

EXPORTED int ncclReduce(const void* input, void* output, std::size_t count, int type, int reduction,
                        int root, Communicator communicator, Stream stream) {
  return transfer("reduce", input, output, count, type, reduction, root, communicator, stream);
}

EXPORTED int ncclReduceScatter(const void* input, void* output, std::size_t count, int type,
                               int reduction, Communicator communicator, Stream stream) {
  return transfer("reduce_scatter", input, output, count, type, reduction, kNoPeer, communicator,
                  stream);
}

EXPORTED int ncclAllGather(const void* input, void* output, std::size_t count, int type,
                           Communicator communicator, Stream stream) {
  return transfer("all_gather", input, output, count, type, kNoReduction, kNoPeer, communicator,
                  stream);
}

EXPORTED int ncclAlltoAll(const void* input, void* output, std::size_t count, int type,
                          Communicator communicator, Stream stream) {
  return transfer("all_to_all", input, output, count, type, kNoReduction, kNoPeer, communicator,
                  stream);
}

EXPORTED int ncclGather(const void* input, void* output, std::size_t count, int type, int root,
                        Communicator communicator, Stream stream) {
  return transfer("gather", input, output, count, type, kNoReduction, root, communicator, stream);
}

EXPORTED int ncclScatter(const void* input, void* output, std::size_t count, int type, int root,
                         Communicator communicator, Stream stream) {
  return transfer("scatter", input, output, count, type, kNoReduction, root, communicator, stream);
}

EXPORTED int ncclBroadcast(const void* input, void* output, std::size_t count, int type, int root,
                           Communicator communicator, Stream stream) {
  return transfer("broadcast", input, output, count, type, kNoReduction, root, communicator,
                  stream);
}

EXPORTED int ncclBcast(void* data, std::size_t count, int type, int root, Communicator communicator,
                       Stream stream) {
  return ncclBroadcast(data, data, count, type, root, communicator, stream);
}

EXPORTED int ncclSend(const void* input, std::size_t count, int type, int peer,
                      Communicator communicator, Stream stream) {
  return transfer("send", input, nullptr, count, type, kNoReduction, peer, communicator, stream);
}

EXPORTED int ncclRecv(void* output, std::size_t count, int type, int peer,
                      Communicator communicator, Stream stream) {
  return transfer("recv", nullptr, output, count, type, kNoReduction, peer, communicator, stream);
}

}  // namespace streamproof::virtual_gpu
