#include "replay/cluster/process_group.hpp"

#include <algorithm>
#include <cerrno>
#include <map>
#include <memory>
#include <thread>

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

namespace streamproof::replay {
namespace {

constexpr std::string_view kGreeting = "streamproof replay 1";
constexpr std::uint64_t kLongestGreeting = 4096;

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Addresses look_up(const char* host, std::uint16_t port, int family) {
  addrinfo hints{};
  hints.ai_flags = AI_PASSIVE;
  hints.ai_family = family;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host, std::to_string(port).c_str(), &hints, &found)) {
    throw BackendError(fmt::format("cannot find the host of rank 0, `{}`: {}", host ? host : "",
                                   gai_strerror(error)));
  }
  return {found, freeaddrinfo};
}

Descriptor open_socket(const addrinfo& address) {
  Descriptor opened(socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  // Waits for a peer have no deadline, so the kernel must notice a machine that has died.
  const int on = 1;
  const int seconds = 10;
  setsockopt(opened.get(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  setsockopt(opened.get(), IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
  setsockopt(opened.get(), IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds);
  setsockopt(opened.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(opened.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  return opened;
}

Descriptor listen_at(const Launch& launch) {
  Addresses addresses = look_up(launch.host.c_str(), launch.port, AF_UNSPEC);
  // A machine's own name may mean loopback to itself and something else to the others.
  const bool loopback =
      launch.host.starts_with("127.") || launch.host == "localhost" || launch.host == "::1";
  if (!loopback) addresses = look_up(nullptr, launch.port, addresses->ai_family);
  Descriptor listener = open_socket(*addresses);
  if (bind(listener.get(), addresses->ai_addr, addresses->ai_addrlen) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    throw BackendError(fmt::format("cannot listen on port {}: {}; pass `--rendezvous HOST:PORT`",
                                   launch.port, std::strerror(errno)));
  }
  return listener;
}

std::optional<Descriptor> connect_to(const addrinfo& address, Deadline deadline) {
  Descriptor opened = open_socket(address);
  if (connect(opened.get(), address.ai_addr, address.ai_addrlen) == 0) return opened;
  if (errno != EINPROGRESS || !await_ready(opened, POLLOUT, deadline)) return std::nullopt;
  int error = 0;
  socklen_t size = sizeof error;
  if (getsockopt(opened.get(), SOL_SOCKET, SO_ERROR, &error, &size) != 0 || error != 0) {
    return std::nullopt;
  }
  return opened;
}

std::string greeting_of(const Launch& launch) {
  return fmt::format("{} {}", kGreeting, launch.job);
}

// The rank that a caller says it is, if it belongs to this job.
std::optional<std::uint32_t> identify(Channel& caller, const Launch& launch) try {
  const auto parts = unbundle(caller.receive(after(Seconds(2)), kLongestGreeting).value_or(""));
  if (parts.size() != 2 || parts[0] != greeting_of(launch)) return std::nullopt;
  const auto rank = from_bytes<std::uint32_t>(parts[1]);
  if (rank.size() != 1 || rank[0] == 0 || rank[0] >= launch.size) return std::nullopt;
  return rank[0];
} catch (const BackendError&) {
  return std::nullopt;
}

}  // namespace

ProcessGroup::ProcessGroup(Launch launch, Seconds patience) : launch_(std::move(launch)) {
  leads() ? admit_others(patience) : join_rank_zero(patience);
}

void ProcessGroup::admit_others(Seconds patience) {
  const Deadline deadline = after(patience);
  const Descriptor listener = listen_at(launch_);
  std::map<std::uint32_t, Channel> joined;
  while (joined.size() + 1 < launch_.size) {
    if (std::chrono::steady_clock::now() > deadline || !await_ready(listener, POLLIN, deadline)) {
      std::uint32_t missing = 1;
      while (joined.contains(missing)) ++missing;
      throw BackendError(fmt::format("rank {} of {} did not reach {}:{} within {} s", missing,
                                     launch_.size, launch_.host, launch_.port, patience.count()));
    }
    Descriptor accepted(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (accepted.get() < 0 && errno == EMFILE) {
      throw BackendError("rank 0 needs a file descriptor for each rank; raise `ulimit -n`");
    }
    if (accepted.get() < 0) continue;
    Channel caller(std::move(accepted), "a caller");
    if (const auto rank = identify(caller, launch_)) {
      caller.rename(fmt::format("rank {}", *rank));
      joined.emplace(*rank, std::move(caller));
    }
  }
  for (auto& entry : joined) channels_.push_back(std::move(entry.second));
  for (Channel& channel : channels_) channel.send(greeting_of(launch_));
}

void ProcessGroup::join_rank_zero(Seconds patience) {
  const Deadline deadline = after(patience);
  const Addresses addresses = look_up(launch_.host.c_str(), launch_.port, AF_UNSPEC);
  while (channels_.empty() && std::chrono::steady_clock::now() < deadline) {
    for (const addrinfo* a = addresses.get(); a && channels_.empty(); a = a->ai_next) {
      if (auto opened = connect_to(*a, std::min(deadline, after(Seconds(5))))) {
        channels_.emplace_back(std::move(*opened), "rank 0");
      }
    }
    if (channels_.empty()) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  if (!channels_.empty()) {
    channels_[0].send(bundle({greeting_of(launch_), to_bytes<std::uint32_t>({launch_.rank})}));
    if (channels_[0].receive(after(patience), kLongestGreeting) == greeting_of(launch_)) return;
  }
  throw BackendError(fmt::format("rank {} found no rank 0 at {}:{} within {} s", launch_.rank,
                                 launch_.host, launch_.port, patience.count()));
}

std::vector<std::string> ProcessGroup::gather(const std::string& own) {
  if (launch_.size == 1) return {own};
  // After a failure the channels are closed, which tells all the other processes.
  std::vector<Channel> channels = std::move(channels_);
  channels_.clear();
  if (channels.empty()) throw BackendError("the ranks have lost touch with each other");
  std::vector<std::string> all{own};
  if (leads()) {
    for (Channel& channel : channels) all.push_back(channel.receive(kNever).value_or(""));
    const std::string bytes = bundle(all);
    for (Channel& channel : channels) channel.send(bytes);
  } else {
    channels[0].send(own);
    all = unbundle(channels[0].receive(kNever).value_or(""));
  }
  channels_ = std::move(channels);
  return all;
}

}  // namespace streamproof::replay
