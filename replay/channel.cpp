#include "replay/channel.hpp"

#include <algorithm>
#include <cerrno>

#include <poll.h>
#include <sys/socket.h>

namespace streamproof::replay {
namespace {

// A message is its size in one word, and then its bytes.
constexpr std::uint64_t kFailureBit = 1ULL << 63;

bool should_retry() {
  return errno == EINTR || errno == EAGAIN;
}

}  // namespace

Deadline after(Seconds wait) {
  return std::chrono::steady_clock::now() + std::chrono::duration_cast<Deadline::duration>(wait);
}

bool await_ready(const Descriptor& file, short events, Deadline deadline) {
  while (true) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    pollfd entry{file.get(), events, 0};
    const auto wait = std::clamp<std::int64_t>(left.count(), 0, 60'000);
    if (poll(&entry, 1, static_cast<int>(wait)) > 0) return true;
    if (wait == 0) return false;
  }
}

void Channel::send(std::string_view message, Deadline deadline) {
  write(message.size(), message, deadline);
}

bool Channel::send_failure(std::string_view reason) try {
  write(reason.size() | kFailureBit, reason, after(Seconds(5)));
  return true;
} catch (const BackendError&) {
  return false;
}

std::optional<std::string> Channel::receive(Deadline deadline, std::uint64_t most_bytes) {
  std::uint64_t header = 0;
  if (!read(reinterpret_cast<char*>(&header), sizeof header, deadline)) return std::nullopt;
  const std::uint64_t size = header & ~kFailureBit;
  if (size > most_bytes) throw BackendError(peer_ + " sent a message that is too long");
  std::string message(size, '\0');
  if (!read(message.data(), message.size(), deadline)) return std::nullopt;
  if ((header & kFailureBit) != 0) throw BackendError(message);
  return message;
}

void Channel::write(std::uint64_t header, std::string_view message, Deadline deadline) {
  const std::string bytes = to_bytes<std::uint64_t>({header}).append(message);
  for (std::string_view rest = bytes; !rest.empty();) {
    if (!await_ready(socket_, POLLOUT, deadline))
      throw BackendError(peer_ + " has stopped listening");
    const ssize_t sent =
        ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && !should_retry()) throw BackendError(peer_ + " ended unexpectedly");
    if (sent > 0) rest.remove_prefix(static_cast<std::size_t>(sent));
  }
}

bool Channel::read(char* to, std::size_t size, Deadline deadline) {
  for (std::size_t have = 0; have < size;) {
    if (!await_ready(socket_, POLLIN, deadline)) return false;
    const ssize_t got = recv(socket_.get(), to + have, size - have, MSG_DONTWAIT);
    if (got == 0 || (got < 0 && !should_retry())) throw BackendError(peer_ + " ended unexpectedly");
    if (got > 0) have += static_cast<std::size_t>(got);
  }
  return true;
}

std::string bundle(const std::vector<std::string>& parts) {
  std::string bytes;
  for (const std::string& part : parts) bytes += to_bytes<std::uint64_t>({part.size()}) + part;
  return bytes;
}

std::vector<std::string> unbundle(std::string_view bytes) {
  std::vector<std::string> parts;
  while (bytes.size() >= sizeof(std::uint64_t)) {
    const auto size = from_bytes<std::uint64_t>(bytes.substr(0, sizeof(std::uint64_t))).front();
    bytes.remove_prefix(sizeof size);
    parts.emplace_back(bytes.substr(0, size));
    bytes.remove_prefix(parts.back().size());
  }
  return parts;
}

}  // namespace streamproof::replay
