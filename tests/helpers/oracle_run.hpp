// One run as the oracle sees it: which calls match, and a graph of every start and end.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "model/schedule/schedule.hpp"

namespace streamproof::testing {

using Node = std::uint32_t;

// A directed graph whose transitive closure is worked out a row at a time, on demand.
class Closure {
 public:
  explicit Closure(std::size_t nodes) : successors_(nodes), rows_(nodes) {}

  void add(Node from, Node to);                      // before any question; `from` may be kNone
  bool is_representative(Node from, Node to) const;  // by one edge or more
  // The nodes that can come to pass: none that is `stuck`, lies on a cycle or follows either.
  std::vector<char> possible(const std::vector<Node>& stuck) const;

 private:
  std::vector<std::vector<Node>> successors_;
  mutable std::vector<std::vector<char>> rows_;
};

struct Party {
  CallRef call;
  const Transfer* transfer = nullptr;
};

// The calls that match: the n-th collective of a communicator, or a pair's n-th send and receive.
struct Match {
  CommunicatorId communicator = 0;
  std::size_t place = 0;  // n; the matches of one sequence are listed together, in order
  std::size_t needed = 0;
  std::vector<Party> parties;  // by rank

  bool complete() const { return parties.size() == needed; }
  bool agrees() const;
};

bool differ(const Party& one, const Party& other);

class OracleRun {
 public:
  explicit OracleRun(const Schedule& schedule);

  const Schedule& schedule() const { return schedule_; }
  const std::vector<Match>& matches() const { return matches_; }

  bool host_reaches(CallRef call) const { return possible_[node(call, Issue)] != 0; }
  bool can_start(CallRef call) const { return possible_[node(call, Start)] != 0; }
  bool happens_before(CallRef earlier, CallRef later) const;
  // Whether `work` has ended once all that `stream` was given before the call `until` has.
  bool ends_before_tail(CallRef work, StreamId stream, CallId until) const;
  bool starts_after_tail(CallRef work, StreamId stream, CallId until) const;
  bool has_impossible_answer() const;
  // The started calls on cycles of waits. With `buffering`, a call waits only for its data.
  std::vector<CallRef> on_cycles(bool buffering) const;

 private:
  // A call's nodes. Mark is the record that wait_stream makes on the other stream.
  enum Moment : std::uint8_t { Issue, Mark, Start, End, Return, Moments };

  struct Query {
    CallRef call;
    Node record = 0;
    bool ready = false;
  };

  Node node(CallRef call, Moment moment) const {
    return first_node_[call.rank] + call.call * Moments + moment;
  }
  void match_calls();
  void order_rank(RankId rank);
  void enqueue(CallRef call, StreamId stream, Moment first, Moment last);
  Node tail(RankId rank, StreamId stream, CallId until) const;

  const Schedule& schedule_;
  std::vector<Node> first_node_;  // of each rank, and then the number of nodes
  std::vector<Match> matches_;
  std::vector<Query> queries_;
  std::map<std::pair<RankId, StreamId>, std::vector<Node>> queues_;  // the ends, in order
  Closure waits_;  // within ranks, and without queries, which never wait
  Closure order_;  // happens-before
  std::vector<char> possible_;
};

// The `assert_sum` calls that fail in a run with no other error.
std::vector<CallRef> wrong_sums(const OracleRun& run);

}  // namespace streamproof::testing
