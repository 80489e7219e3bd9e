// The CPU back end's communicators. Everything here needs the monitor's lock.
#pragma once

#include <map>
#include <tuple>

#include "replay/cpu/monitor.hpp"
#include "replay/plan/plan.hpp"

namespace streamproof::replay::cpu {

// Calls match by the order in which hosts issue them. One waits only for the ranks whose data it
// takes, or for all if the plan asks for rendezvous, and for ever if their calls differ from it.
class Network {
 public:
  Network(const Plan& plan, Monitor& monitor);

  // Reads the messages' inputs now, and writes their outputs once all can end.
  void exchange(Lock& lock, Waiter& waiter, std::uint32_t script, const ScriptStep& step,
                Cell* memory);

 private:
  // A communicator, the two ends of a message or kNone for collectives, and a number in that queue.
  using Key = std::tuple<std::uint32_t, std::uint32_t, std::uint32_t, std::uint32_t>;
  struct Arrival {
    const Message* message = nullptr;
    std::vector<Cell> data;
    Waiter* waiter = nullptr;  // until it leaves
  };
  struct Rendezvous {
    std::vector<Arrival> arrivals;
    std::size_t arrived = 0;
    std::size_t left = 0;
  };

  void arrive(const Key& key, const Message& message, Waiter& waiter, const Cell* memory);
  bool may_end(const Rendezvous& rendezvous, const Message& message) const;
  void leave(const Key& key, const Message& message, Cell* memory);

  const Plan& plan_;
  Monitor& monitor_;
  std::vector<std::vector<Key>> keys_;  // for each message of each script
  std::map<Key, Rendezvous> rendezvous_points_;
};

}  // namespace streamproof::replay::cpu
