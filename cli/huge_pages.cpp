// Asks Linux for transparent huge pages once the program holds much memory. A large schedule fills
// hundreds of megabytes once, and taking them 4 KiB at a time costs as much as checking it. glibc
// can do the same, but only when the environment says so.
#include <cstdlib>

// Sanitizers bring their own operator new, which sees more than malloc does.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define STREAMPROOF_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define STREAMPROOF_SANITIZED
#endif
#endif

#if defined(__GLIBC__) && !defined(STREAMPROOF_SANITIZED)

#include <atomic>
#include <cstdint>
#include <new>

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

namespace {

// Below this, a huge page that is partly used would waste more than it saves.
constexpr int kWorthHugePages = 4 << 20;

// Only advice: where it is refused, nothing else changes.
void advise_huge_pages(char* begin, std::size_t bytes) {
  const std::size_t into_page = reinterpret_cast<std::uintptr_t>(begin) % getpagesize();
  madvise(begin - into_page, bytes + into_page, MADV_HUGEPAGE);
}

// Small blocks come from the heap, which must grow in large steps for a huge page to fit in one.
void advise_heap_if_grown() {
  static char* const heap_begin = static_cast<char*>(sbrk(0));
  static std::atomic<char*> advised_end = heap_begin;
  char* const heap_end = static_cast<char*>(sbrk(0));
  if (heap_end - heap_begin < kWorthHugePages || heap_end == advised_end) return;
  if (advised_end.exchange(heap_end) == heap_begin) {
    mallopt(M_TOP_PAD, 16 * kWorthHugePages);
    // That stops glibc from raising these two by itself.
    mallopt(M_MMAP_THRESHOLD, 2 * kWorthHugePages);
    mallopt(M_TRIM_THRESHOLD, 32 * kWorthHugePages);
  }
  advise_huge_pages(heap_begin, heap_end - heap_begin);
}

}  // namespace

// The other forms of new and delete call these. Inlined, they would look like mismatched pairs.
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  void* block = nullptr;
  while ((block = std::malloc(bytes)) == nullptr) {
    const std::new_handler make_room = std::get_new_handler();
    if (make_room == nullptr) throw std::bad_alloc();
    make_room();
  }
  if (bytes >= kWorthHugePages) advise_huge_pages(static_cast<char*>(block), bytes);
  advise_heap_if_grown();
  return block;
}

[[gnu::noinline]] void operator delete(void* block) noexcept {
  std::free(block);
}

[[gnu::noinline]] void operator delete(void* block, std::size_t /*bytes*/) noexcept {
  std::free(block);
}

#endif
