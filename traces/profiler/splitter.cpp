#include "traces/profiler/splitter.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include <fmt/core.h>

#include "support/utf8.hpp"
#include "traces/gzip.hpp"

namespace streamproof::traces {
namespace {

constexpr std::size_t kBatchBytes = 1U << 18;
constexpr std::size_t kLongestValueMiB = 64;
constexpr std::string_view kJsonSpace = " \t\r\n";

constexpr std::array<int, 256> kDepthChange = [] {
  std::array<int, 256> change{};
  change['{'] = change['['] = 1;
  change['}'] = change[']'] = -1;
  return change;
}();

class EventSplitter {
 public:
  explicit EventSplitter(const std::string& path) : path_(path), file_(path) {}

  std::string run(const BatchReader& read_batch) {
    std::string rest = read_head();
    read_events(read_batch);
    while (read_more()) {
    }
    return rest + text_;
  }

 private:
  bool read_more() {
    if (text_.size() > kLongestValueMiB << 20) {
      throw InputError(here(), fmt::format("more than the limit of {} MiB in one event, or around "
                                           "the list of events",
                                           kLongestValueMiB));
    }
    return file_.append_to(text_, kBatchBytes) > 0;
  }

  Location here() const { return {path_, static_cast<std::uint32_t>(line_), 1}; }

  void consume(std::size_t bytes) {
    line_ += std::count(text_.data(), text_.data() + bytes, '\n');
    text_.erase(0, bytes);
    at_ -= std::min(at_, bytes);
  }

  [[noreturn]] void refuse_cut_off() {
    consume(text_.size());
    throw InputError(here(), "the trace is cut off here",
                     "the file was copied, or its writer ended, before it was complete");
  }

  // Moves past the next bracket outside strings that brings the depth to `depth` or, with
  // `opening`, past any that opens. False at the end of the text.
  bool scan_to(std::int64_t depth, bool opening) {
    const char* const end = text_.data() + text_.size();
    const char* at = text_.data() + at_;
    bool found = false;
    while (at < end && !found) {
      if (*at == '"') {
        const char* close = closing_quote(at, end);
        if (close == nullptr) break;
        at = close + 1;
      } else if (const int change = kDepthChange[static_cast<unsigned char>(*at++)]; change != 0) {
        depth_ += change;
        found = change > 0 ? opening : depth_ <= depth;
      }
    }
    at_ = at - text_.data();
    return found;
  }

  static const char* closing_quote(const char* open, const char* end) {
    for (const char* at = open + 1; at < end; ++at) {
      at = static_cast<const char*>(std::memchr(at, '"', end - at));
      if (at == nullptr) break;
      const char* slashes = at;
      while (slashes[-1] == '\\') --slashes;
      if ((at - slashes) % 2 == 0) return at;
    }
    return nullptr;
  }

  bool opened_events() const {
    if (text_[at_ - 1] != '[' || depth_ > 2) return false;
    const std::string_view before = std::string_view(text_).substr(0, at_ - 1);
    return depth_ == 1 ||
           before.substr(0, before.find_last_not_of(": \t\r\n") + 1).ends_with("\"traceEvents\"");
  }

  // Up to the bracket that opens the list of events, which may be the whole document.
  std::string read_head() {
    if (!read_more()) throw InputError({path_}, "it is empty");
    text_ = std::string(without_byte_order_mark(text_));
    const std::size_t first = text_.find_first_not_of(kJsonSpace);
    if (first != std::string::npos && text_[first] != '{' && text_[first] != '[') {
      throw InputError({path_}, "this is not a PyTorch profiler trace: it holds no JSON in UTF-8");
    }
    while (true) {
      if (!scan_to(0, true)) {
        if (!read_more()) refuse_cut_off();
      } else if (depth_ <= 0) {
        throw InputError({path_}, "this JSON is not a PyTorch profiler trace: no `traceEvents`");
      } else if (opened_events()) {
        std::string head = text_.substr(0, at_);
        consume(at_);
        return head;
      }
    }
  }

  void read_events(const BatchReader& read_batch) {
    const std::int64_t inside = depth_;
    std::string batch;
    while (true) {
      std::size_t whole = 0;
      while (scan_to(inside, false) && depth_ == inside) whole = at_;
      const bool closed = depth_ < inside;
      if (whole > 0) {
        batch.assign(1, '[').append(text_, 0, whole).push_back(']');
        char& separator = batch[batch.find_first_not_of(kJsonSpace, 1)];
        if (separator == ',') separator = ' ';
        read_batch(batch, line_);
      }
      consume(closed ? at_ - 1 : whole);
      if (closed) return;
      if (!read_more()) refuse_cut_off();
    }
  }

  std::string path_;
  UnpackedFile file_;
  std::string text_;
  std::size_t at_ = 0;  // never inside a string
  std::int64_t depth_ = 0;
  std::uint64_t line_ = 1;
};

}  // namespace

std::string split_events(const std::string& path, const BatchReader& read_batch) {
  return EventSplitter(path).run(read_batch);
}

}  // namespace streamproof::traces
