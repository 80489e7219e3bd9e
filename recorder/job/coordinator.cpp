#include "recorder/job/coordinator.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <sstream>

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "support/error.hpp"

namespace streamproof::recorder {

Coordinator::Coordinator()
    : listener_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  // Bound to no name, it gets a free one in the abstract namespace, and leaves no file.
  sockaddr_un address{AF_UNIX};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (bind(listener_.get(), generic, sizeof address.sun_family) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0 ||
      getsockname(listener_.get(), generic, &size) != 0) {
    throw InputError({}, fmt::format("cannot listen for the ranks: {}", std::strerror(errno)));
  }
  address_.assign(address.sun_path + 1, size - sizeof address.sun_family - 1);
}

std::vector<Process> Coordinator::processes() const {
  std::vector<Process> known;
  for (const Connection& connection : connections_) {
    if (connection.process.ranks > 0) known.push_back(connection.process);
  }
  return known;
}

void Coordinator::Connection::send(std::string_view message) {
  ++messages;
  if (!process.has_ended()) unsent += message;
}

bool Coordinator::serve(int milliseconds) {
  std::vector<pollfd> watched{{listener_.get(), POLLIN, 0}};
  std::vector<Connection*> open;
  for (Connection& connection : connections_) {
    if (connection.socket.get() < 0) continue;
    const auto events = static_cast<short>(connection.unsent.empty() ? POLLIN : POLLIN | POLLOUT);
    watched.push_back({connection.socket.get(), events, 0});
    open.push_back(&connection);
  }
  if (poll(watched.data(), watched.size(), milliseconds) <= 0) return false;
  for (std::size_t i = 0; i < open.size(); ++i) {
    Connection& connection = *open[i];
    if ((watched[i + 1].revents & POLLOUT) != 0 && !connection.unsent.empty()) {
      const std::string_view rest =
          std::string_view(connection.unsent).substr(connection.sent_bytes);
      const ssize_t sent = ::send(connection.socket.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
      connection.sent_bytes += std::max<ssize_t>(sent, 0);
      if (connection.sent_bytes > connection.unsent.size() / 2) {
        connection.unsent.erase(0, std::exchange(connection.sent_bytes, 0));
      }
    }
    if ((watched[i + 1].revents & ~POLLOUT) != 0) receive(connection);
  }
  if (watched[0].revents != 0) accept_process();
  return true;
}

void Coordinator::accept_process() {
  Descriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (socket.get() < 0 && (errno == EMFILE || errno == ENFILE)) {
    throw InputError({}, "there are more ranks than this process may have open files",
                     "raise `ulimit -n`, or record them one after another with `-j 1`");
  }
  ucred peer{};
  socklen_t size = sizeof peer;
  // The abstract namespace has no permissions, and ranks unpickle what they are sent.
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
      peer.uid == geteuid()) {
    connections_.push_back({std::move(socket)});
  }
}

void Coordinator::receive(Connection& from) {
  std::array<char, 1U << 18> chunk;  // NOLINT: it is filled before it is read
  const ssize_t got = read(from.socket.get(), chunk.data(), chunk.size());
  if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (got <= 0) {
    from.socket = Descriptor();
    return end(from);
  }
  from.received.append(chunk.data(), got);
  std::size_t taken = 0;
  while (take_message(from, taken)) {
  }
  from.received.erase(0, taken);
}

bool Coordinator::take_message(Connection& from, std::size_t& at) {
  const std::size_t line_end = from.received.find('\n', at);
  if (line_end == std::string::npos) return false;
  std::istringstream words(from.received.substr(at, line_end - at));
  std::string kind;
  std::size_t bytes = 0;
  if (words >> kind && kind == "post") words >> bytes;
  if (from.received.size() - line_end - 1 < bytes) return false;
  at = line_end + 1 + bytes;

  Process& process = from.process;
  from.blocked_after.reset();
  stores_probed_ = stores_probed_ && kind == "blocked";
  if (kind == "hello") {
    words >> process.pid >> process.recorder;
  } else if (kind == "rank") {
    words >> process.rank >> process.ranks >> process.is_member;
    if (process.is_member) join(from);
  } else if (kind == "active") {
    process.is_active = true;
  } else if (kind == "post") {
    const std::string message = fmt::format(
        "post {}\n{}", bytes, std::string_view(from.received).substr(line_end + 1, bytes));
    for (RankId rank = 0; words >> rank;) post(rank, message);
  } else if (kind == "blocked") {
    words >> from.blocked_after.emplace() >> from.wait;
  } else if (kind == "stopped" || kind == "exit") {
    process.was_stopped = kind == "stopped";
    words >> process.exit_code.emplace(0);
    end(from);
  }
  return true;
}

void Coordinator::join(Connection& connection) {
  const Process& process = connection.process;
  Connection*& member = members_[process.rank];
  if (member != nullptr && member != &connection && !member->process.has_ended()) {
    throw InputError({}, fmt::format("two processes are both rank {}", process.rank),
                     "record one job at a time, and with a launcher leave out `--ranks`");
  }
  member = &connection;
  for (const std::string& message : std::exchange(early_posts_[process.rank], {})) {
    connection.send(message);
  }
}

void Coordinator::post(RankId to, const std::string& message) {
  const auto member = members_.find(to);
  if (member != members_.end()) return member->second->send(message);
  early_posts_[to].push_back(message);
}

void Coordinator::end(Connection& connection) {
  if (connection.process.has_ended()) return;
  connection.process.end_order = ended_++;
  connection.unsent.clear();
  connection.sent_bytes = 0;
  stores_probed_ = false;
  const auto has_ended = [](const auto& member) { return member.second->process.has_ended(); };
  if (connection.process.is_member && members_.size() >= connection.process.ranks &&
      std::all_of(members_.begin(), members_.end(), has_ended)) {
    members_.clear();
    on_group_end();
  }
}

// A rank's workers have its environment, so its member of the process group stands for it alone.
std::vector<Coordinator::Connection*> Coordinator::processes_of(RankId rank, RankId ranks) {
  if (const auto member = members_.find(rank); member != members_.end()) return {member->second};
  std::vector<Connection*> found;
  for (Connection& connection : connections_) {
    const Process& process = connection.process;
    const bool of_earlier_group = process.is_member && process.has_ended();
    if (process.rank == rank && process.ranks == ranks && !of_earlier_group) {
      found.push_back(&connection);
    }
  }
  return found;
}

Stall Coordinator::resolve_stall(const std::function<bool(RankId)>& will_not_come) {
  RankId ranks = 0;
  for (const Connection& connection : connections_) {
    if (connection.is_blocked() && !connection.process.has_ended()) {
      ranks = std::max(ranks, connection.process.ranks);
    }
  }
  Stall stall;
  std::vector<Connection*> blocked;
  for (RankId rank = 0; rank < ranks; ++rank) {
    const std::vector<Connection*> own = processes_of(rank, ranks);
    // A script that ran before the job may have had this rank's environment too.
    const auto counts = [](const Connection* connection) {
      const Process& process = connection->process;
      return !process.has_ended() || process.is_member || process.is_active;
    };
    if (std::none_of(own.begin(), own.end(), counts) && !will_not_come(rank)) {
      stall.missing.push_back(rank);
    }
    for (Connection* connection : own) {
      if (connection->process.has_ended()) continue;
      if (!connection->is_blocked()) return {};
      blocked.push_back(connection);
      stall.blocked.push_back(connection->process.pid);
    }
  }
  if (!stall.missing.empty()) return stall;

  const auto waiting_for = [&](std::string_view wait) {
    return std::find_if(blocked.begin(), blocked.end(),
                        [&](const Connection* connection) { return connection->wait == wait; });
  };
  if (const auto lowest = waiting_for("value"); lowest != blocked.end()) {
    (*lowest)->send("release\n");
    stores_probed_ = false;
  } else if (!stores_probed_ && waiting_for("store") != blocked.end()) {
    for (Connection* connection : blocked) connection->send("probe\n");
    stores_probed_ = true;
  } else if (const auto sender = waiting_for("peers"); sender != blocked.end()) {
    (*sender)->send("release\n");
    stores_probed_ = false;
  } else {
    for (Connection* connection : blocked) {
      connection->send("stop\n");
      connection->told_to_stop = true;
    }
  }
  return {};
}

bool Coordinator::has_stopped_all() const {
  bool any = false;
  for (const Connection& connection : connections_) {
    if (connection.told_to_stop && !connection.process.has_ended()) return false;
    any = any || connection.told_to_stop;
  }
  return any;
}

}  // namespace streamproof::recorder
