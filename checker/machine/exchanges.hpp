// The machine's communicators: which calls form one collective, or one message.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "checker/machine/queues.hpp"

namespace streamproof::explorer {

using ExchangeId = std::uint32_t;

// One rank's side of an exchange.
struct ExchangeSide {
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
  std::uint32_t index = 0;           // how many came before it
  std::vector<std::uint32_t> sides;  // into Exchanges::parties, in the communicator's order
  std::vector<RankId> missing;       // members that never make the call
  bool agreed = true;                // no two of the calls differ

  bool fails() const { return !agreed || !missing.empty(); }
};

class Exchanges {
 public:
  explicit Exchanges(const Queues& queues);

  const std::vector<Exchange>& all() const { return exchanges_; }
  const std::vector<ExchangeSide>& sides() const { return sides_; }
  const ExchangeSide& side(RankId rank, TransferId transfer) const {
    return sides_[first_side_[queues_->symmetry().class_of(rank)] + transfer];
  }
  std::span<const ExchangeSide> sides_of(TaskId communication) const;
  const Transfer& transfer(const ExchangeSide& side) const {
    return queues_->schedule().program_of(side.rank).transfers[side.transfer];
  }

  // Two of these calls that NCCL would not take for the same operation, if there are any.
  std::optional<std::pair<const ExchangeSide*, const ExchangeSide*>> first_difference(
      std::span<const ExchangeSide* const> sides) const;

 private:
  struct Line;

  void pair_up(CommunicatorId communicator, std::span<const Line> lines);

  const Queues* queues_;
  std::vector<Exchange> exchanges_;
  std::vector<ExchangeSide> sides_;
  std::vector<std::uint32_t> first_side_;  // for each symmetry class
};

}  // namespace streamproof::explorer
