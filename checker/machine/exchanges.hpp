// The machine's communicators: which calls form one collective, or one message.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "checker/machine/queues.hpp"

namespace streamproof::explorer {

using ExchangeId = std::uint32_t;

// One rank's side of an exchange.
struct Party {
  RankId rank = 0;
  TransferId transfer = 0;
  TaskId task = 0;
  ExchangeId exchange = kNone;  // kNone behind an exchange that fails
  std::uint32_t place = 0;      // among the communicator's members
  bool gives = false;           // data to the others
  bool takes = false;
};

struct Exchange {
  CommunicatorId communicator = 0;
  std::uint32_t index = 0;             // how many came before it
  std::vector<std::uint32_t> parties;  // into Exchanges::parties, in the communicator's order
  std::vector<RankId> missing;         // members that never make the call
  bool agreed = true;                  // no two of the calls differ

  bool fails() const { return !agreed || !missing.empty(); }
};

class Exchanges {
 public:
  explicit Exchanges(const Queues& queues);

  const std::vector<Exchange>& all() const { return exchanges_; }
  const std::vector<Party>& parties() const { return parties_; }
  const Party& party(RankId rank, TransferId transfer) const {
    return parties_[first_party_[queues_->symmetry().class_of(rank)] + transfer];
  }
  std::span<const Party> parties_of(TaskId communication) const;
  const Transfer& transfer(const Party& party) const {
    return queues_->schedule().program_of(party.rank).transfers[party.transfer];
  }

  // Two of these calls that NCCL would not take for the same operation, if there are any.
  std::optional<std::pair<const Party*, const Party*>> first_difference(
      std::span<const Party* const> parties) const;

 private:
  struct Line;

  void pair_up(CommunicatorId communicator, std::span<const Line> lines);

  const Queues* queues_;
  std::vector<Exchange> exchanges_;
  std::vector<Party> parties_;
  std::vector<std::uint32_t> first_party_;  // for each symmetry class
};

}  // namespace streamproof::explorer
