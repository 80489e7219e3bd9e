// Passes messages between the ranks of a recorded job, and knows when all of them are blocked.
// It gives no verdict. python/streamproof/job.py is the other end. A process sends these lines:
//
//   hello PID RECORDER       first of all
//   rank RANK RANKS MEMBER   which it is, and whether it has joined a process group as that
//   active                   it has recorded work
//   post BYTES RANK...       followed by the bytes, which are for these ranks
//   blocked SEEN WAIT        it has read SEEN messages, and waits: value, peers, store or host
//   running                  it goes on, though no message has come
//   stopped, exit CODE       its log is closed
//
// It gets `post BYTES`; `release`, to go on without a value or its peers; `probe`, to ask its store
// again; and `stop`, when the job hangs. No time-out has a part in that: a rank counts as blocked
// only while it has read all that was sent to it.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/schedule/ids.hpp"
#include "support/descriptor.hpp"

namespace streamproof::recorder {

// A process that has imported PyTorch.
struct Process {
  pid_t pid = 0;
  std::string recorder;
  RankId rank = 0;
  RankId ranks = 0;  // 0 until it has said
  bool is_member = false;
  bool is_active = false;
  bool was_stopped = false;
  std::optional<int> exit_code;
  std::size_t end_order = SIZE_MAX;

  bool has_ended() const { return end_order != SIZE_MAX; }
};

struct Stall {
  std::vector<RankId> missing;  // all others are blocked, and these have no process yet
  std::vector<pid_t> blocked;
};

class Coordinator {
 public:
  Coordinator();

  const std::string& address() const { return address_; }
  std::vector<Process> processes() const;

  // Reads and writes what it can, and says whether there was any. An InputError if two processes
  // are the same rank.
  bool serve(int milliseconds);

  // If no rank can go on, it releases one, or else stops all. Of a rank that has no process,
  // `will_not_come` is asked.
  Stall resolve_stall(const std::function<bool(RankId)>& will_not_come);

  bool has_stopped_all() const;

  std::function<void()> on_group_end;  // the last member of a process group has ended

 private:
  struct Connection {
    Descriptor socket;
    Process process;
    std::string received;
    std::string unsent;
    std::size_t sent_bytes = 0;  // of `unsent`
    std::uint64_t messages = 0;  // that it has been sent
    std::optional<std::uint64_t> blocked_after;
    std::string wait;
    bool told_to_stop = false;

    bool is_blocked() const { return blocked_after == messages; }
    void send(std::string_view message);
  };

  void accept_process();
  void receive(Connection& from);
  bool take_message(Connection& from, std::size_t& at);
  void join(Connection& connection);
  void post(RankId to, const std::string& message);
  void end(Connection& connection);
  std::vector<Connection*> processes_of(RankId rank, RankId ranks);

  std::string address_;
  Descriptor listener_;
  std::deque<Connection> connections_;
  std::map<RankId, Connection*> members_;
  std::map<RankId, std::vector<std::string>> early_posts_;  // for ranks that have not joined yet
  std::size_t ended_ = 0;
  bool stores_probed_ = false;  // and no rank has run since
};

}  // namespace streamproof::recorder
